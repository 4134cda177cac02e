"""Starts the processes that score."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor

lazy from loky import cpu_count

from steplens.logs import log_with

_MOST_BY_DEFAULT = 16


def usable_cores() -> int:
    """A container sees all the cores of its host, and a process for each would use up its memory."""
    return min(int(cpu_count()), _MOST_BY_DEFAULT)


def scoring_executor(
    processes: int, formatter: logging.Formatter | None = None, niceness: int = 0
) -> ProcessPoolExecutor:
    """Its processes leave an interrupt to this one, and end with it."""
    context = multiprocessing.get_context("spawn")  # the embedded engine does not survive a fork
    return ProcessPoolExecutor(processes, context, _prepare, (formatter, niceness))


def _prepare(formatter: logging.Formatter | None, niceness: int) -> None:
    log_with(formatter)
    if hasattr(os, "nice"):
        os.nice(niceness)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # each core has a process of its own
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)  # scoring makes many short-lived objects and next to no cycles
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
