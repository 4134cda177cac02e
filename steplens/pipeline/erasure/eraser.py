"""Hides what is deleted before the request is answered, and purges it in the background."""

import logging
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from typing import Literal
from uuid import uuid4

from steplens.ingest.assembly import names_in
from steplens.logs import log_event
from steplens.pipeline.erasure.planning import Planner, Targets, plan_for_late_rows
from steplens.pipeline.loop import Loop
from steplens.pipeline.scheduler import Scheduler
from steplens.schemas.deletions import Deletion, Retention
from steplens.schemas.errors import NotFound, Unavailable
from steplens.schemas.filters import Filter, split_pair
from steplens.schemas.records import Record
from steplens.schemas.session import SessionKey
from steplens.storage.clock import Clock
from steplens.storage.documents import Documents, Key
from steplens.storage.erasure import Erasure, Plan, matching_sessions
from steplens.storage.links import links_of
from steplens.storage.masking.masker import Masker
from steplens.storage.rows import Placement, Rows
from steplens.storage.store import Store

log = logging.getLogger(__name__)

_SESSIONS_AT_ONCE = 10_000
_LINK_BYTES = 16 * 2**20
# Keeps a statement small enough for a cluster's coordination.
_PURGED_AT_ONCE, _PLANS_AT_ONCE = 40_000, 50
_QUIET_NS = 2 * 10**9
_DAY_NS = 24 * 3600 * 10**9
_CATCH_UP_SECONDS = 30
_BUSY_SECONDS, _IDLE_SECONDS, _RETENTION_SECONDS = 0.5, 10, 3600


class Eraser:
    """All that a restart needs is in the stored plans, and each step of a plan can be repeated."""

    def __init__(self, store: Store, scheduler: Scheduler) -> None:
        self._store, self._scheduler = store, scheduler
        # Plans and receipts belong to the installation, so that they outlast their project.
        self._plans = Documents(store.database, "erasure_plan", Plan)
        self._receipts = Documents(store.database, "deletion", Deletion)
        self._retentions = Documents(store.database, "retention", Retention)
        self._enforced: dict[Key, Retention] = {}
        self._enforce_at = 0.0
        self._loop = Loop("erasing", self._turn, _IDLE_SECONDS)
        scheduler.mend = self._mend

    def start(self) -> None:
        self._loop.start()

    def stop(self) -> None:
        self._loop.stop()

    def delete_sessions(self, project: str, session_ids: Iterable[str], version: str | None) -> Deletion:
        receipt = _receipt(project, "sessions")
        targets = dict.fromkeys(session_ids, None if version is None else [version])
        found = self._erase(receipt, targets, time.time_ns())
        # A stored receipt holds no ids.
        return self._filed(receipt).model_copy(update={"missing": [name for name in targets if name not in found]})

    def delete_matching(self, project: str, wanted: Filter) -> Deletion:
        receipt = _receipt(project, "sessions")
        self._erase(receipt, _targets(self.matching(project, wanted)))
        return self._filed(receipt)

    def matching(self, project: str, wanted: Filter) -> list[SessionKey]:
        """A filter is about scored sessions, so those that were acknowledged before are waited for."""
        if not self._catch_up():
            raise Unavailable(
                "nothing was deleted, because scoring has not caught up with what the filter may match. "
                "`/v1/status` shows what is pending"
            )
        wanted = wanted.model_copy(update={"project": project})
        found = list(matching_sessions(self._store.database, wanted))
        # A person is asked for by name, but stored under a mask from when a pattern was set.
        if (masked := _masked(wanted, self._store.masker)) != wanted:
            found += matching_sessions(self._store.database, masked)
        return list(dict.fromkeys(found))

    def delete_project(self, project: str) -> Deletion:
        receipt = _receipt(project, "project")

        def erase() -> None:
            receipt.sessions = self._store.statistics.status(project).sessions
            last = Erasure(self._store.database, project).last_revision()
            self._begin(receipt.id, Plan(project=project, began_at=time.time_ns(), through=last))

        self._store.writer.flush()
        self._scheduler.exclusively(erase)
        return self._filed(receipt)

    def deletions(self, project: str | None, deletion_id: str | None = None) -> list[Deletion]:
        """The newest first."""
        receipts = self._receipts.find(project="", parent=project, id=deletion_id).values()
        unfinished = {key.parent for key in self._plans.find(project="", parent=deletion_id)}
        for receipt in receipts:
            receipt.state = "erasing" if receipt.id in unfinished else "done"
        return sorted(receipts, key=lambda receipt: receipt.requested_at, reverse=True)

    def deletion(self, deletion_id: str, project: str | None) -> Deletion:
        for found in self.deletions(project, deletion_id):
            return found
        raise NotFound(f"there is no deletion {deletion_id!r}")

    def retention(self, project: str) -> Retention:
        return self._retentions.get(Key(project)) or Retention()

    def set_retention(self, project: str, retention: Retention) -> None:
        self._retentions.put({Key(project): retention})
        self._enforce_at = 0
        self._loop.woken.set()

    def _catch_up(self) -> bool:
        """Wait a while for all that was acknowledged so far to be derived."""
        now, deadline = time.time_ns(), time.monotonic() + _CATCH_UP_SECONDS
        while not self._is_derived(now):
            if time.monotonic() > deadline or self._loop.stopping.wait(0.1):
                return False
        return True

    def _is_derived(self, until: int) -> bool:
        owed = self._store.records.owed(1)
        return not owed or owed.batches[0] > until

    def _filed(self, receipt: Deletion) -> Deletion:
        self._receipts.put({Key("", receipt.id, receipt.project): receipt})
        log_event(log, "deleted", deletion=receipt.id, **receipt.model_dump(include={"project", "of", "sessions"}))
        return self.deletion(receipt.id, receipt.project)

    def _erase(self, receipt: Deletion, targets: Targets, strays_before: int = 0) -> set[str]:
        """Returns the ids of the sessions that went."""
        began_at, linked, found, remaining = time.time_ns(), set[int](), set[str](), iter(targets.items())

        def erase(some: Targets) -> None:
            erasure = Erasure(self._store.database, receipt.project)
            planner = Planner(self._store, Plan(project=receipt.project, began_at=began_at), some, strays_before)
            # Cases that someone chose to keep do not expire.
            if receipt.of != "expired" and (cases := erasure.cases_made_from(planner.plan.gone)):
                plan = Plan(project=receipt.project, began_at=began_at, cases=cases)
                played = dict.fromkeys(erasure.sessions_of_cases(cases))
                planner = Planner(self._store, plan, {**some, **played}, strays_before)
            if planner.remainders:
                self._store.writer.submit(planner.remainders).result()
                self._link_pending(receipt.project, linked)
            if planner.plan.revisions:
                self._begin(receipt.id, planner.plan)
                receipt.sessions += len(planner.sessions)
                found.update(name for name, _ in planner.sessions)

        self._link_pending(receipt.project, linked)
        while some := dict(islice(remaining, _SESSIONS_AT_ONCE)):
            self._scheduler.exclusively(partial(erase, some))
        return found

    def _link_pending(self, project: str, linked: set[int]) -> None:
        """Only links tell whose a record is, and the scheduler may be far behind."""
        self._store.writer.flush()
        last = Erasure(self._store.database, project).last_revision()
        while (owed := self._store.records.owed(_LINK_BYTES, skipping=linked)) and owed.batches[0] <= last:
            records = (record for record in self._store.records.of_batches(owed) if record.project == project)
            self._store.links.add([link for record in records for link in links_of(record, names_in(record))])
            linked.update(owed.batches)

    def _mend(self, late: Collection[Placement]) -> None:
        """A write that outlasted its lease may have landed after a deletion."""
        # That may have taken their placements, which are the only way to the rows.
        now = Clock(after=self._store.derived.last_derived_at()).take()
        self._store.derived.replace((), [Rows(now, list(late))], now)
        for project in {placement.project for placement in late}:
            self._begin("", plan_for_late_rows(self._store, project, late))
        log.warning("a write outlasted the lease, so its sessions are derived or erased again")

    def _begin(self, deletion_id: str, plan: Plan) -> None:
        key = Key("", uuid4().hex, deletion_id)
        self._plans.put({key: plan})
        try:
            self._hide(key, plan)
        finally:
            self._loop.woken.set()

    def _hide(self, key: Key, plan: Plan) -> None:
        erasure = Erasure(self._store.database, plan.project)
        plan.hidden_at = Clock(after=self._store.derived.last_derived_at()).take()
        erasure.hide(plan, plan.hidden_at)
        self._store.writer.submit(
            [Record(plan.project, "refresh", name, b"") for name in erasure.keys_left(plan)]
        ).result()
        plan.quiet_at = time.time_ns() + _QUIET_NS
        self._plans.put({key: plan})

    def _resume(self, key: Key) -> None:
        if (plan := self._plans.get(key)) and not plan.hidden_at:
            self._hide(key, plan)

    def _turn(self) -> float:
        if not self._scheduler.lease.is_held:
            return _IDLE_SECONDS
        is_busy = self._advance()
        retentions = self._retentions.find()  # any server may have set one
        if retentions != self._enforced or time.monotonic() >= self._enforce_at:
            self._enforced, self._enforce_at = retentions, time.monotonic() + _RETENTION_SECONDS
            for key, retention in retentions.items():
                if retention.days:
                    self._expire(key.project, time.time_ns() - retention.days * _DAY_NS)
        return _BUSY_SECONDS if is_busy else _IDLE_SECONDS

    def _advance(self) -> bool:
        """Takes stored plans a step further, and tells whether there were any."""
        plans = self._plans.find(project="")
        ready: dict[Key, Plan] = {}
        size = 0
        for key, plan in plans.items():
            if not plan.hidden_at:
                self._scheduler.exclusively(partial(self._resume, key))
            # The neighbours have their new rows by then.
            elif time.time_ns() > plan.quiet_at and self._is_derived(plan.quiet_at):
                ready[key] = plan
                if (size := size + len(plan.revisions)) >= _PURGED_AT_ONCE or len(ready) == _PLANS_AT_ONCE:
                    break
        for project in {plan.project for plan in ready.values()}:
            own = {key: plan for key, plan in ready.items() if plan.project == project}
            Erasure(self._store.database, project).purge(list(own.values()))
            self._plans.delete(own)
        return bool(plans)

    def _expire(self, project: str, before: int) -> None:
        erasure, receipt = Erasure(self._store.database, project), _receipt(project, "expired")
        while not self._loop.stopping.is_set() and (found := erasure.ended_before(before, _SESSIONS_AT_ONCE)):
            count = receipt.sessions
            self._erase(receipt, _targets(found))
            if receipt.sessions == count:
                break
        # Raw records that make no session, such as logs whose spans never came, expire by their arrival.
        if keys := erasure.keys_before(before, _SESSIONS_AT_ONCE):
            self._erase(receipt, dict.fromkeys(keys, ()), strays_before=before)
        if receipt.sessions:
            self._filed(receipt)


def _receipt(project: str, of: Literal["sessions", "project", "expired"]) -> Deletion:
    return Deletion(id=str(uuid4()), project=project, of=of, sessions=0, requested_at=datetime.now(UTC))


def _masked(wanted: Filter, masker: Masker) -> Filter:
    pairs = map(split_pair, wanted.metadata)
    metadata = [f"{key}{sign}{masker.value({key: value}).popitem()[1]}" for key, sign, value in pairs]
    return wanted.model_copy(update={"metadata": metadata, "q": masker.value(wanted.q)})


def _targets(sessions: Iterable[SessionKey]) -> Targets:
    targets = defaultdict(list)
    for session in sessions:
        targets[session.session_id].append(session.version)
    return dict(targets)
