"""Runs jobs in processes on this machine."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
from concurrent.futures import BrokenExecutor, CancelledError, Future, ProcessPoolExecutor
from functools import partial
from typing import Protocol

from steplens.logs import current_formatter, log_with
from steplens.pipeline import blame
from steplens.pipeline.blame import Lost
from steplens.pipeline.blame import Pending as Pending
from steplens.pipeline.derive import Job, derive
from steplens.schemas.errors import Unavailable
from steplens.schemas.records import DEFAULT_PROJECT, Record
from steplens.storage.rows import Rows

_JOB_SECONDS = 300
_SAMPLE = b"""{"session_id": "sample", "interactions": [
    {"type": "tool_use", "input": "Is it cold in Oslo?", "action": "weather(city='Oslo')", "tool_response": "3 C"},
    {"type": "generation", "input": "Is it cold in Oslo?", "output": "Yes, it is 3 C."}]}"""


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
        self._unfinished: set[Future[Rows]] = set()
        self._is_proven = False
        self._is_closed = False
        self._lock = threading.RLock()

    def submit(self, job: Job) -> Pending:
        return blame.submit(self, job)

    def forget(self) -> None:
        """They are few, and letting them end costs less than starting processes again."""

    def close(self) -> None:
        self._is_closed = True
        self._kill()

    def start(self, job: Job) -> Pending:
        with self._lock:
            self._check_open()
            try:
                future = self._running().submit(derive, job)
            except BrokenExecutor:
                self._kill()
                future = self._running().submit(derive, job)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return partial(self._rows, future)

    def isolate(self) -> None:
        if not all(future.done() for future in list(self._unfinished)):
            self._kill()
        self.prove()

    def prove(self) -> None:
        """A process that cannot score any session, as for lack of memory, must not get one blamed."""
        if not self._is_proven:
            try:
                self.start(Job([[Record(DEFAULT_PROJECT, "session", "sample", _SAMPLE)]], {}, 0))()
            except Lost as lost:
                raise Unavailable(f"not even a sample session can be scored: {lost}") from None
            self._is_proven = True

    def _rows(self, future: Future[Rows]) -> list[Rows]:
        try:
            return [future.result(_JOB_SECONDS)]
        except TimeoutError:
            self._kill()
            raise Lost("it hung", needed=1) from None
        except (BrokenExecutor, CancelledError):
            self._check_open()
            self._is_proven = False
            raise Lost("its process died") from None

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
            pool, self._pool, self._is_proven = self._pool, None, False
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
