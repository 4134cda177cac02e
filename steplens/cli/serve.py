"""Run the server."""

from pathlib import Path
from typing import Annotated

import typer

from steplens.cli.shared import Url, connect, console, errors
from steplens.schemas.errors import SteplensError
lazy from steplens.demo.load import PROJECT, load_demo
lazy from steplens.logs import start_logging
lazy from steplens.server import run
lazy from steplens.settings import Settings

commands = typer.Typer()


@commands.command()
def serve(
    data: Annotated[Path | None, typer.Option(help="The data directory. By default ./steplens-data.")] = None,
    host: Annotated[str | None, typer.Option(help="By default 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(help="By default 4318. OTLP/gRPC listens one lower.")] = None,
    with_demo: Annotated[bool, typer.Option("--demo", help="Load the demo project, unless it is there.")] = False,
) -> None:
    """Serve the API, OTLP and the web UI."""
    given = {"data": data, "host": host, "port": port}
    settings = Settings(**{name: value for name, value in given.items() if value is not None})  # type: ignore[arg-type]
    start_logging(settings.log_format, settings.log_level)
    url = f"http://{settings.address(settings.port)}"

    def announce() -> None:
        console.print(f"steplens is running at {url} (OTLP/gRPC on port {settings.port - 1})", soft_wrap=True)
        try:
            if with_demo:
                demo(url)
        except SteplensError as error:
            errors.print(f"The demo was not loaded: {error}")

    run.serve(settings, announce)


@commands.command()
def demo(url: Url = None) -> None:
    """Send a few hundred sessions of an example agent, in two versions, to the project `demo`."""
    with connect(url, PROJECT) as client:
        status = load_demo(client)
    console.print(
        f"The project {PROJECT!r} has {status.sessions} scored sessions. Open {client.url}, or try:\n\n"
        f"  curl '{client.url}/v1/sessions?project={PROJECT}&verdict=bad&limit=1'\n",
        soft_wrap=True,
    )
