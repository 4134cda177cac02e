"""Runs jobs in processes on this machine."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Future, ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Protocol

from steplens.logs import current_formatter, log_with
from steplens.pipeline.derive import Job, add_failure, derive
from steplens.schemas.errors import Unavailable
from steplens.storage.rows import Rows

_JOB_SECONDS = 300

Pending = Callable[[], list[Rows]]
"""Waits for the rows of a job."""


class Workers(Protocol):
    def submit(self, job: Job) -> Pending: ...

    def forget(self) -> None:
        """Nothing will wait for the jobs that are under way. Later jobs still run."""

    def close(self) -> None:
        """From any thread. Whatever waits for a job gets Unavailable."""


class ProcessPool:
    """Processes start with the first job, so a server that is only read from has none."""

    def __init__(self, processes: int) -> None:
        self._processes = processes
        self._pool: ProcessPoolExecutor | None = None
        self._is_shared = False
        self._is_closed = False
        self._lock = threading.RLock()

    def submit(self, job: Job) -> Pending:
        self._is_shared = True
        return partial(self._results, job, self._start(job))

    def forget(self) -> None:
        """They are few, and letting them end costs less than starting processes again."""

    def close(self) -> None:
        self._is_closed = True
        self._kill()

    def _start(self, job: Job) -> Future[Rows]:
        with self._lock:
            self._check_open()
            try:
                return self._running().submit(derive, job)
            except BrokenExecutor:
                self._kill()
                return self._running().submit(derive, job)

    def _results(self, job: Job, future: Future[Rows], *, alone: bool = False) -> list[Rows]:
        """When a process dies or hangs, halve the job until the one session that causes it is found."""
        try:
            return [future.result(_JOB_SECONDS)]
        except (BrokenExecutor, CancelledError, TimeoutError) as error:
            self._check_open()
            # Only a job that ran with no other can be blamed.
            if self._is_shared or alone:
                self._is_shared = False
                self._kill()
            if alone and len(job.groups) == 1:
                rows = Rows(job.derived_at)
                add_failure(rows, job.groups[0], "it hung" if isinstance(error, TimeoutError) else "its process died")
                return [rows]
        half = -(-len(job.groups) // 2) if alone else len(job.groups)
        halves = [replace(job, groups=groups) for groups in (job.groups[:half], job.groups[half:]) if groups]
        return [rows for each in halves for rows in self._results(each, self._start(each), alone=True)]

    def _check_open(self) -> None:
        if self._is_closed:
            raise Unavailable("scoring is shutting down")

    def _running(self) -> ProcessPoolExecutor:
        if self._pool is None:
            # The embedded engine does not survive a fork.
            context = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(self._processes, context, _prepare_process, (current_formatter(),))
        return self._pool

    def _kill(self) -> None:
        with self._lock:
            pool, self._pool = self._pool, None
            if pool:
                for process in list((pool._processes or {}).values()):
                    process.kill()
                pool.shutdown(cancel_futures=True)


def _prepare_process(formatter: logging.Formatter | None) -> None:
    log_with(formatter)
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
