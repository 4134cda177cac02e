"""Agents, sets, runs and the gate behind one object, for the API and the web UI.

Every `project` argument is the project that the caller may touch, and None means any.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

from steplens.evaluators.judge.client import Judge
from steplens.experiments.checks import MAX_NESTING, CaseChecker, check_nesting, numbered
from steplens.experiments.leases import EvaluationSettings, Lease, Leases
from steplens.experiments.ledger import Ledger
from steplens.experiments.plans import Plan, new_run
from steplens.experiments.reports import Reports
from steplens.experiments.runner import Runner
from steplens.experiments.sets import Sets, mirrored_agent_id
from steplens.schemas.agents import Attempt, ClientRun, SetDefinition
from steplens.schemas.comparison import Comparison, ComparisonQuery, VersionsQuery
from steplens.schemas.errors import Conflict, InvalidInput
from steplens.schemas.evaluations import Case, Run, RunOptions
from steplens.storage.store import Store
lazy from steplens.experiments.gate.runs import compare_runs
lazy from steplens.experiments.gate.versions import compare_versions

_CACHED_SNAPSHOTS = 4


class Evaluations:
    def __init__(self, store: Store, judge: Judge | None) -> None:
        self.sets = Sets(store)
        self.agents = self.sets.agents
        self.reports = Reports(store)
        self._store, self._judge = store, judge
        self._leases = Leases(store, EvaluationSettings().lease_seconds)
        self._ledger = Ledger(store, self.reports, self._leases)
        self._runner = Runner(self._ledger, self._leases, self.reports, self.agents, judge)
        self._cases_of_client_run = lru_cache(_CACHED_SNAPSHOTS)(self._ledger.cases)

    def start(self) -> None:
        self._runner.start()

    def stop(self) -> None:
        """Runs that are under way go on at the next start, or in another process."""
        self._runner.stop()

    def start_run(self, set_id: str, project: str | None, options: RunOptions) -> Run:
        found = self.sets.stored(set_id, project)
        agent = self.agents.with_secrets(found.agent_config_id, found.project)
        if agent.kept_in_code or agent.spec.function:
            raise InvalidInput(f"the agent {agent.spec.name!r} is kept in code; run it with `steplens eval` or the SDK")
        self._ledger.check_is_free(agent.project, agent.id)
        cases, judge = self.sets.cases(set_id, found.project).items, self._judge
        if agent.spec.input_schema or agent.spec.output_schema:
            # The schemas may have changed since the cases were added.
            CaseChecker(agent.spec).check_all(numbered(cases))
        run = new_run(found, agent.spec, cases, options, judge)
        self._runner.launch(self._ledger.begin(run, cases), Plan(run, cases, judge, self._ledger.masker), agent.spec)
        return run

    def cancel(self, run_id: str, project: str | None) -> Run:
        """Its status becomes ERROR, and the results so far are kept."""
        run = self.reports.stored(run_id, project)
        if run.run_status != "RUNNING":
            raise Conflict(f"the run has already ended, as {run.run_status}")
        self._ledger.end(run, "It was cancelled.")
        self._runner.interrupt(run.id)
        return self.reports.run(run_id, project)

    def cases_of_run(self, run_id: str, project: str | None) -> list[Case]:
        return self._ledger.cases(self.reports.stored(run_id, project).project, run_id)

    def start_client_run(self, definition: SetDefinition, project: str) -> ClientRun:
        """The client calls the agent and sends the attempts."""
        self._ledger.check_is_free(project, mirrored_agent_id(definition, project))
        agent, found, cases = self.sets.mirror(definition, project)
        run = new_run(found, agent.spec, cases, definition, self._judge)
        self._ledger.begin(run, cases)
        return self._client_run(run)

    def add_attempts(self, run_id: str, project: str | None, attempts: Sequence[Attempt]) -> ClientRun:
        """Score and store them, and renew the client's lease. One that is sent again is counted once."""
        run = self.reports.stored(run_id, project)
        if not run.runs_on_client:
            raise Conflict("the server calls this run's agent itself")
        if run.run_status != "RUNNING":
            return self._client_run(run)
        self._leases.renew(Lease.on(run))
        if not attempts:
            return self._client_run(run)
        if any(attempt.number >= run.total for attempt in attempts):
            raise InvalidInput(f"number: the run's attempts are numbered from 0 to {run.total - 1}")
        for attempt in attempts:
            check_nesting(attempt.model_dump(), "an attempt", MAX_NESTING + 10)
        plan = Plan(run, self._cases_of_client_run(run.project, run.id), self._judge, self._ledger.masker)
        with ThreadPoolExecutor(run.concurrency) as graders:
            batch = list(graders.map(plan.grade, attempts))
        if self._ledger.is_running(run):
            self._ledger.add(run, batch)
            if self.reports.case_results.count(run) >= run.total:
                self._ledger.complete(run)
        return self._client_run(self.reports.stored(run_id, project))

    def compare_runs(self, query: ComparisonQuery) -> Comparison:
        baseline, candidate = (
            self.reports.report(run_id, query.project) for run_id in (query.baseline, query.candidate)
        )
        return compare_runs(baseline, candidate, query.gate_options())

    def compare_versions(self, query: VersionsQuery) -> Comparison:
        return compare_versions(self._store, query)

    def _client_run(self, run: Run) -> ClientRun:
        return ClientRun(id=run.id, run_status=run.run_status, heartbeat_seconds=self._leases.seconds / 5)
