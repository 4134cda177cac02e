"""Runs jobs in processes on this machine."""

import threading
from concurrent.futures import BrokenExecutor, CancelledError, Future, ProcessPoolExecutor
from functools import partial
from typing import Protocol

from steplens.logs import current_formatter
from steplens.pipeline import blame
from steplens.pipeline.blame import Lost, Pending
from steplens.pipeline.derive import Job, derive
from steplens.pipeline.processes import scoring_executor, usable_cores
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

    def __init__(self, processes: int | None) -> None:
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
        except BrokenExecutor, CancelledError:
            self._check_open()
            self._is_proven = False
            raise Lost("its process died") from None

    def _check_open(self) -> None:
        if self._is_closed:
            raise Unavailable("scoring is shutting down")

    def _running(self) -> ProcessPoolExecutor:
        if self._pool is None:
            # Storing and reading come first.
            self._pool = scoring_executor(self._processes or usable_cores(), current_formatter(), niceness=10)
        return self._pool

    def _kill(self) -> None:
        with self._lock:
            pool, self._pool, self._is_proven = self._pool, None, False
            if pool:
                for process in list((pool._processes or {}).values()):
                    process.kill()
                pool.shutdown(cancel_futures=True)
