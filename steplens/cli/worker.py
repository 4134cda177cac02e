"""Score on another machine."""

import signal
import threading
from typing import Annotated

import typer

lazy from steplens.logs import start_logging
lazy from steplens.pipeline.processes import usable_cores
lazy from steplens.pipeline.remote.connection import Connection
lazy from steplens.pipeline.remote.worker import Worker
lazy from steplens.settings import Settings

commands = typer.Typer()


@commands.command()
def worker(
    processes: Annotated[int | None, typer.Option(min=1, help="By default one for each core, up to 16.")] = None,
) -> None:
    """Score sessions for the servers that share STEPLENS_REDIS_URL, until stopped."""
    settings, stopping = Settings(), threading.Event()
    start_logging(settings.log_format, settings.log_level)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    Worker(Connection(settings), processes or settings.scoring_processes or usable_cores()).run(stopping)
