"""Runs jobs in processes on this machine."""

import gc
import multiprocessing
import os
import signal
import threading
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Protocol

from steplens.pipeline.derive import Job, derive
from steplens.storage.rows import Rows


class Workers(Protocol):
    def submit(self, job: Job) -> Future[Rows]: ...

    def reset(self) -> None:
        """Give up every job that is under way. Later jobs still run."""


class ProcessPool:
    """Processes start with the first job, so a server that is only read from has none."""

    def __init__(self, processes: int) -> None:
        self._processes = processes
        self._pool: ProcessPoolExecutor | None = None

    def submit(self, job: Job) -> Future[Rows]:
        if self._pool is None:
            # The embedded engine does not survive a fork.
            context = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(self._processes, context, initializer=_prepare_process)
        return self._pool.submit(derive, job)

    def reset(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            for process in list((pool._processes or {}).values()):
                process.kill()
            pool.shutdown(cancel_futures=True)


def _prepare_process() -> None:
    if hasattr(os, "nice"):
        os.nice(10)  # storing and reading come first
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)  # scoring makes many short-lived objects and next to no cycles
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
