"""Carries out, in this process, the runs that it starts and those that another left behind."""

import asyncio
import logging
import threading
import time
from contextlib import aclosing
from functools import partial

from steplens.evaluators.judge.client import Judge
from steplens.experiments.agents.configs import Agents
from steplens.experiments.agents.secrets import agent_hash
from steplens.experiments.engine import drive, in_thread, watched
from steplens.experiments.leases import Lease, Leases
from steplens.experiments.ledger import Ledger
from steplens.experiments.plans import Graded, Plan, identity_of
from steplens.experiments.reports import Reports
from steplens.pipeline.loop import Loop
from steplens.schemas.agents import AgentSpec
from steplens.schemas.errors import Conflict, SteplensError, Unavailable
from steplens.schemas.evaluations import Run
lazy from steplens.experiments.agents.callers import Caller

log = logging.getLogger(__name__)

_MOST_CRASHES = 3
_LONGEST_TICK_SECONDS = 2
_GLANCE_SECONDS = 0.05


class _Interrupted(Exception):
    """The run is no longer this process's to carry on."""


class Runner:
    def __init__(self, ledger: Ledger, leases: Leases, reports: Reports, agents: Agents, judge: Judge | None) -> None:
        self._ledger, self._leases, self._agents, self._judge = ledger, leases, agents, judge
        self._results = reports.case_results
        self._tick = min(leases.seconds / 5, _LONGEST_TICK_SECONDS)
        self._under_way: dict[str, tuple[threading.Thread, threading.Event]] = {}
        self._keeper = Loop("looking for abandoned runs", self._take_over_abandoned, self._tick)
        self._stopping = self._keeper.stopping

    def start(self) -> None:
        self._keeper.start()

    def stop(self) -> None:
        self._keeper.stop()
        for thread, _ in list(self._under_way.values()):
            thread.join()

    def launch(self, lease: Lease, plan: Plan, agent: AgentSpec) -> None:
        interrupt = threading.Event()
        thread = threading.Thread(target=self._carry_out, args=(lease, plan, agent, interrupt), daemon=True)
        self._under_way[lease.run_id] = thread, interrupt
        thread.start()

    def interrupt(self, run_id: str) -> None:
        """A run in another process finds out from its lease."""
        if found := self._under_way.get(run_id):
            found[1].set()

    def _take_over_abandoned(self) -> float:
        for lease in self._leases.lapsed():
            if lease.run_id not in self._under_way:
                self._take_over(lease)
        return self._tick

    def _take_over(self, lapsed: Lease) -> None:
        run = self._ledger.run_of(lapsed)
        if run is None or run.run_status != "RUNNING":
            return self._leases.release(lapsed)
        if run.runs_on_client:
            return self._ledger.end(run, f"Its client was silent for {self._leases.seconds:g} seconds.")
        lease = Lease.on(run)
        lease.crashes = lapsed.crashes + bool(lapsed.renewed_at)
        if self._leases.claim(lease, lambda other: other.run_id == run.id and not self._leases.has_lapsed(other)):
            return None
        self._leases.release(lapsed)
        try:
            agent = self._resumable(run, lease)
        except Unavailable:
            raise
        except SteplensError as error:
            return self._ledger.end(run, f"It was interrupted, and cannot go on: {error}.")
        return self.launch(
            lease, Plan(run, self._ledger.cases(run.project, run.id), self._judge, self._ledger.masker), agent
        )

    def _resumable(self, run: Run, lease: Lease) -> AgentSpec:
        agent = self._agents.with_secrets(run.agent_config_id, run.project).spec
        if agent_hash(agent) != run.agent_config_hash:
            raise Conflict("the agent's config has changed")
        if identity_of(self._judge) != run.judge:
            raise Conflict("the judge has changed")
        if lease.crashes > _MOST_CRASHES:
            raise Conflict(f"the server or its store failed {lease.crashes} times without finishing a case")
        return agent

    def _carry_out(self, lease: Lease, plan: Plan, agent: AgentSpec, interrupt: threading.Event) -> None:
        try:
            try:
                asyncio.run(self._work(lease, plan, agent, interrupt))
            except _Interrupted:
                if self._stopping.is_set() and self._leases.is_held(lease):
                    self._leases.hand_on(lease)
            except Unavailable:
                raise
            except Exception as error:
                log.exception("run %s failed", lease.run_id)
                self._ledger.end(plan.run, f"The run failed with {type(error).__name__}; see the server's log.")
        except Unavailable as error:
            log.error("run %s will go on once its lease lapses: %s", lease.run_id, error)
        finally:
            del self._under_way[lease.run_id]

    async def _work(self, lease: Lease, plan: Plan, agent: AgentSpec, interrupt: threading.Event) -> None:
        run = plan.run
        done = self._results.numbers(run)

        def deliver(batch: list[Graded]) -> None:
            self._check_is_ours(lease, run)
            self._ledger.add(run, batch)
            lease.crashes = 0

        async def watch() -> None:
            checked_at = time.monotonic()
            while not (interrupt.is_set() or self._stopping.is_set()):
                await asyncio.sleep(_GLANCE_SECONDS)
                if time.monotonic() - checked_at > self._tick:
                    await asyncio.to_thread(self._renew, lease, run)
                    checked_at = time.monotonic()
            raise _Interrupted

        async def work_to_the_end() -> None:
            numbers = (number for number in range(run.total) if number not in done)
            await drive(numbers, partial(plan.work, caller), deliver, run.concurrency)
            await in_thread(partial(self._ledger.complete, run))

        async with aclosing(Caller(agent, run.id)) as caller:
            await watched(work_to_the_end(), watch())

    def _check_is_ours(self, lease: Lease, run: Run) -> None:
        if not (self._leases.is_held(lease) and self._ledger.is_running(run)):
            raise _Interrupted

    def _renew(self, lease: Lease, run: Run) -> None:
        self._check_is_ours(lease, run)
        self._leases.renew(lease)
