"""Finds owed work, hands it to the workers, and stores what they derive."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from steplens.pipeline import grouping
from steplens.pipeline.blame import Pending
from steplens.pipeline.bursts import Bursts
from steplens.pipeline.derive import Job
from steplens.pipeline.lease import Lease, Superseded
from steplens.pipeline.loop import Loop
from steplens.pipeline.pool import Workers
from steplens.schemas.records import Record
from steplens.storage.clock import Clock
from steplens.storage.links import Node
from steplens.storage.records import Owed
from steplens.storage.rows import Placement
from steplens.storage.store import Store

_ROUND_BYTES = 16 * 2**20
_JOB_BYTES = 2**20
_POLL_SECONDS = 1.0


@dataclass(slots=True)
class _Step:
    """Jobs whose rows are stored together."""

    owed: Owed
    settles: bool
    """Whether it is the last step for these batches."""
    replaced: set[Node]
    derived_at: int
    jobs: list[Pending]


class Scheduler:
    """Keeps two steps under way, so that the workers score one while the other is read or stored.

    It holds nothing that a crash could lose: what is not settled in the store is simply found again. Every server has
    a scheduler, and only the one with the lease works.
    """

    def __init__(self, store: Store, workers: Workers, lease: Lease) -> None:
        self.lease = lease
        self.derived_records = 0
        self.mend: Callable[[Collection[Placement]], None] = lambda late: None
        """Set by whatever deletes. It is called exclusively, for rows that were written after the lease had passed."""
        self._store = store
        self._workers = workers
        self._late: set[Placement] = set()
        self._loop = Loop("scoring", self._turn, _POLL_SECONDS)

    def start(self) -> None:
        self._store.writer.listeners.append(self._loop.woken.set)
        self.lease.start()
        self._loop.start()

    def stop(self) -> None:
        self._loop.stopping.set()
        self._workers.close()
        self._loop.stop()
        self.lease.stop()

    def exclusively[Item](self, action: Callable[[], Item]) -> Item:
        """Run an action while no process derives. What was read before it is thrown away, and derived again after.

        Records still arrive meanwhile. Raises Unavailable if the lease cannot be had or kept; then run it again.
        """
        with self.lease.seized():
            return action()

    def _turn(self) -> float:
        try:
            if self.lease.is_held and not self._late:
                with suppress(Superseded):
                    self._work(self.lease.term)
                return 0
            return _POLL_SECONDS / 10
        finally:
            self._workers.forget()
            if self._late:
                self.exclusively(lambda: self.mend(self._late))
                self._late.clear()

    def _work(self, term: int) -> None:
        steps: deque[_Step] = deque()
        bursts = Bursts(self._store.records.stored, self._loop.stopping)
        with self.lease.within(term):
            clock = Clock(after=self._store.derived.last_derived_at())
        while not self._loop.stopping.is_set():
            bursts.wait_out()
            self._loop.woken.clear()
            under_way = {batch for step in steps for batch in step.owed.batches}
            with self.lease.within(term):
                owed = self._store.records.owed(_ROUND_BYTES, skipping=under_way)
            if owed:
                for step in self._plan(owed, clock, term):
                    steps.append(step)
                    if len(steps) > 1:
                        self._finish(steps.popleft(), term)
            elif steps:
                self._finish(steps.popleft(), term)
            else:
                bursts.caught_up()
                self._loop.woken.wait(_POLL_SECONDS)

    def _plan(self, owed: Owed, clock: Clock, term: int) -> Iterator[_Step]:
        with self.lease.within(term):
            new = self._store.records.of_batches(owed)
            groups, known = grouping.link(self._store, new)
        rules = {key.project: each for key, each in self._store.rules.find().items()}
        # A few small records can call up many large old ones, so those are loaded a part at a time.
        parts = list(chunks(groups, lambda group: sum(group.sizes.values()), 2 * _ROUND_BYTES)) or [[]]
        for part in parts:
            derived_at = clock.take()
            loaded = grouping.load(self._store, part, new)
            jobs = [Job(each, rules, derived_at) for each in chunks(loaded, _payload_bytes, _JOB_BYTES)]
            replaced = {node for group in part for node in group.nodes if node in known}
            yield _Step(owed, part is parts[-1], replaced, derived_at, list(map(self._workers.submit, jobs)))

    def _finish(self, step: _Step, term: int) -> None:
        results = [rows for pending in step.jobs for rows in pending()]
        with self.lease.within(term):
            try:
                self._store.derived.replace(step.replaced, results, step.derived_at)
            finally:
                if not self.lease.has_lasted(term):
                    self._late.update(placement for rows in results for placement in rows.placements)
            if step.settles:
                self._store.records.settle(step.owed)
                self.derived_records += step.owed.records


def chunks[Item](items: Iterable[Item], size_of: Callable[[Item], int], limit: int) -> Iterator[list[Item]]:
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
