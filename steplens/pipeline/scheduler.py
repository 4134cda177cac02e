"""Finds owed work, hands it to the workers, and stores what they derive."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future
from dataclasses import dataclass, replace
from typing import TypeVar

from steplens.pipeline import grouping
from steplens.pipeline.derive import Job, add_failure
from steplens.pipeline.pool import Workers
from steplens.schemas.errors import Unavailable
from steplens.schemas.records import Record
from steplens.storage.clock import Clock
from steplens.storage.links import Node
from steplens.storage.records import Owed
from steplens.storage.rows import Rows
from steplens.storage.store import Store

log = logging.getLogger(__name__)
Item = TypeVar("Item")

_ROUND_BYTES = 16 * 2**20
_JOB_BYTES = 2**20
_JOB_SECONDS = 300
_POLL_SECONDS = 1.0


@dataclass(slots=True)
class _Step:
    """Jobs whose rows are stored together."""

    owed: Owed
    settles: bool
    """Whether it is the last step for these batches."""
    replaced: set[Node]
    derived_at: int
    jobs: list[tuple[Job, Future[Rows]]]


class Scheduler:
    """Keeps two steps under way, so that the workers score one while the other is read or stored.

    It holds nothing that a crash could lose: what is not settled in the store is simply found again.
    """

    def __init__(self, store: Store, workers: Workers) -> None:
        self._store = store
        self._workers = workers
        self._steps: deque[_Step] = deque()
        self._woken = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="scheduler", daemon=True)

    def start(self) -> None:
        self._store.writer.listeners.append(self._woken.set)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._woken.set()
        self._workers.reset()
        self._thread.join()
        self._workers.reset()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._work()
            except Exception as error:
                if not self._stopping.is_set():
                    log.error("scoring will try again: %s", error, exc_info=not isinstance(error, Unavailable))
                    self._steps.clear()
                    self._workers.reset()
                    self._stopping.wait(_POLL_SECONDS)

    def _work(self) -> None:
        clock = Clock(after=self._store.derived.last_derived_at())
        while not self._stopping.is_set():
            self._woken.clear()
            under_way = {batch for step in self._steps for batch in step.owed.batches}
            if owed := self._store.records.owed(_ROUND_BYTES, skipping=under_way):
                for step in self._plan(owed, clock):
                    self._steps.append(step)
                    if len(self._steps) > 1:
                        self._finish(self._steps.popleft())
            elif self._steps:
                self._finish(self._steps.popleft())
            else:
                self._woken.wait(_POLL_SECONDS)

    def _plan(self, owed: Owed, clock: Clock) -> Iterator[_Step]:
        new = self._store.records.of_batches(owed)
        groups, known = grouping.link(self._store, new)
        rules = {key.project: each for key, each in self._store.rules.find().items()}
        # A few small records can call up many large old ones, so those are loaded a part at a time.
        parts = list(_chunks(groups, lambda group: sum(group.sizes.values()), 2 * _ROUND_BYTES)) or [[]]
        for part in parts:
            derived_at = clock.take()
            loaded = grouping.load(self._store, part, new)
            jobs = [Job(each, rules, derived_at) for each in _chunks(loaded, _payload_bytes, _JOB_BYTES)]
            replaced = {node for group in part for node in group.nodes if node in known}
            yield _Step(owed, part is parts[-1], replaced, derived_at, [(job, self._submit(job)) for job in jobs])

    def _submit(self, job: Job) -> Future[Rows]:
        try:
            return self._workers.submit(job)
        except BrokenExecutor:
            self._workers.reset()
            return self._workers.submit(job)

    def _finish(self, step: _Step) -> None:
        results = [rows for job, future in step.jobs for rows in self._results(job, future)]
        self._store.derived.replace(step.replaced, results, step.derived_at)
        if step.settles:
            self._store.records.settle(step.owed)

    def _results(self, job: Job, future: Future[Rows], *, alone: bool = False) -> list[Rows]:
        """When a worker dies or hangs, halve the job until the one session that causes it is found."""
        try:
            return [future.result(_JOB_SECONDS)]
        except (BrokenExecutor, CancelledError, TimeoutError) as error:
            if self._stopping.is_set():
                raise Unavailable("the server is shutting down") from error
            if isinstance(error, TimeoutError) or alone:
                self._workers.reset()
            if alone and len(job.groups) == 1:
                rows = Rows(job.derived_at)
                add_failure(rows, job.groups[0], "it hung" if isinstance(error, TimeoutError) else "its process died")
                return [rows]
        half = -(-len(job.groups) // 2) if alone else len(job.groups)
        halves = [replace(job, groups=groups) for groups in (job.groups[:half], job.groups[half:]) if groups]
        return [rows for each in halves for rows in self._results(each, self._submit(each), alone=True)]


def _chunks(items: Iterable[Item], size_of: Callable[[Item], int], limit: int) -> Iterator[list[Item]]:
    chunk: list[Item] = []
    size = 0
    for item in items:
        chunk.append(item)
        size += size_of(item)
        if size >= limit:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _payload_bytes(records: Iterable[Record]) -> int:
    return sum(len(record.payload) for record in records)
