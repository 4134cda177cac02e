"""Writes down how a run begins, goes and ends. All of a run's state is in the store, where any process finds it."""

import time
from collections.abc import Sequence

from pydantic import BaseModel

from steplens.experiments.leases import Lease, Leases
from steplens.experiments.plans import Graded, ended
from steplens.experiments.reports import Reports, means, with_figures
from steplens.experiments.traces import claim_traces
from steplens.schemas.errors import Conflict
from steplens.schemas.evaluations import Case, Run
from steplens.storage.documents import Documents, Key
from steplens.storage.store import Store

_SCORING_STALL_SECONDS = 30


class _Snapshot(BaseModel):
    cases: list[Case]


class Ledger:
    def __init__(self, store: Store, reports: Reports, leases: Leases) -> None:
        self._store, self._leases, self.masker = store, leases, store.masker
        self._runs, self._results = reports.documents, reports.case_results
        self._snapshots = Documents(store.database, "evaluation_snapshot", _Snapshot)

    def check_is_free(self, project: str, agent_id: str) -> None:
        _refuse(next(filter(self._is_in_use, self._leases.of_agent(project, agent_id)), None))

    def begin(self, run: Run, cases: list[Case]) -> Lease:
        lease = Lease.on(run)
        _refuse(self._leases.claim(lease, self._is_in_use))
        self._snapshots.put({Key(run.project, run.id): _Snapshot.model_construct(cases=cases)})
        claim_traces(self._store, run)
        self._runs.put({_key(run): run})
        return lease

    def cases(self, project: str, run_id: str) -> list[Case]:
        """As they were when the run began."""
        snapshot = self._snapshots.get(Key(project, run_id))
        return snapshot.cases if snapshot else []

    def run_of(self, lease: Lease) -> Run | None:
        return next(iter(self._runs.find(project=lease.project, id=lease.run_id).values()), None)

    def is_running(self, run: Run) -> bool:
        return (stored := self._runs.get(_key(run))) is not None and stored.run_status == "RUNNING"

    def add(self, run: Run, batch: Sequence[Graded]) -> None:
        """Sessions go first, so that no result links to nothing."""
        self._store.writer.submit([record for _, record in batch]).result()
        self._results.add(run, (result for result, _ in batch))

    def complete(self, run: Run) -> None:
        """Waits for the offline scores of its sessions, unless scoring stalls."""
        scored, progressed_at, pause = 0, time.monotonic(), 0.05
        while time.monotonic() - progressed_at < _SCORING_STALL_SECONDS and self.is_running(run):
            if (count := self._results.scored_sessions(run)) >= run.total:
                break
            if count > scored:
                scored, progressed_at = count, time.monotonic()
            time.sleep(pause := min(pause * 1.3, 1))
        self.end(run)

    def end(self, run: Run, error: str | None = None) -> None:
        """A run that has ended stays as it is."""
        final = with_figures(ended(run, error), self._results.outcomes(run))
        final.properties = means(self._results.properties(run))
        if self.is_running(run):
            self._runs.put({_key(run): final})
        leases = self._leases.of_agent(run.project, run.agent_config_id)
        self._leases.release(*(lease for lease in leases if lease.run_id == run.id))

    def _is_in_use(self, lease: Lease) -> bool:
        run = self.run_of(lease)
        return run.run_status == "RUNNING" if run else not self._leases.has_lapsed(lease)


def _key(run: Run) -> Key:
    return Key(run.project, run.id, run.eval_set_id)


def _refuse(rival: Lease | None) -> None:
    if rival:
        raise Conflict(f"the agent is already being evaluated, in run {rival.run_id}; wait for that or cancel it")
