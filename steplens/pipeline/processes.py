"""Starts the processes that score."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor

from steplens.logs import current_formatter, log_with


def scoring_executor(processes: int, *, niceness: int = 0) -> ProcessPoolExecutor:
    """Its processes log as this one does, leave an interrupt to it, and end with it."""
    context = multiprocessing.get_context("spawn")  # the embedded engine does not survive a fork
    return ProcessPoolExecutor(processes, context, _prepare, (current_formatter(), niceness))


def _prepare(formatter: logging.Formatter | None, niceness: int) -> None:
    log_with(formatter)
    if hasattr(os, "nice"):
        os.nice(niceness)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)  # scoring makes many short-lived objects and next to no cycles
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
