"""Runs an evaluation in this process, with no server and no store."""

from collections.abc import Callable
from contextlib import aclosing
from datetime import date
from functools import partial

from steplens.evaluators.judge.budget import Budget
from steplens.evaluators.judge.client import Judge
from steplens.evaluators.judge.settings import JudgeSettings
from steplens.experiments.agents.callers import Caller, Function
from steplens.experiments.engine import drive
from steplens.experiments.plans import Graded, Plan, ended, new_run
from steplens.experiments.reports import means, with_figures
from steplens.pipeline.local import evaluate_records
from steplens.schemas.agents import SetDefinition
from steplens.schemas.evaluations import Case, CaseResult, EvaluationSet, Grading, RunReport
from steplens.schemas.judge import Spending
from steplens.schemas.records import DEFAULT_PROJECT


class _Spent:
    """With no store, the judge's budget holds for one run."""

    def __init__(self) -> None:
        self._total = Spending()

    def add(self, day: date, spending: Spending) -> None:
        self._total += spending

    def since(self, day: date) -> Spending:
        return self._total


async def run_locally(
    definition: SetDefinition, function: Function | None, on_progress: Callable[[int], object]
) -> RunReport:
    settings = JudgeSettings()
    judge = Judge(settings, Budget(settings, _Spent())) if settings.model else None
    grading = definition.model_dump(include={"name", *Grading.model_fields})
    cases = [Case.model_construct(**dict(case), id=str(number)) for number, case in enumerate(definition.cases, 1)]
    run = new_run(
        EvaluationSet(**grading, project=DEFAULT_PROJECT, kept_in_code=True), definition.agent, cases, definition, judge
    )
    plan = Plan(run, cases, judge)
    results: list[CaseResult] = []

    def deliver(batch: list[Graded]) -> None:
        for result, record in batch:
            for session in evaluate_records([record]):
                result.properties = {name: summary.mean for name, summary in session.scores.items()}
                result.evaluators = session.evaluators
            result.session_id = ""  # it is stored nowhere
            results.append(result)
        on_progress(len(results))

    async with aclosing(Caller(definition.agent, run.id, function)) as caller:
        await drive(range(run.total), partial(plan.work, caller), deliver, run.concurrency)
    results.sort(key=lambda result: result.number)
    final = with_figures(ended(run), [result.outcome() for result in results])
    final.properties = means(result.properties for result in results)
    return RunReport(**dict(final), results=results)
