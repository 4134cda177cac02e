"""Chooses the scorers that a case calls for, and runs each so that its failure costs only its own score."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from steplens.evaluators.cases import replies
from steplens.evaluators.cases.calls import argument_differences, assign, llm_judge_tool, tool_match
from steplens.evaluators.cases.outcomes import NO_JUDGE, Context, Outcome
from steplens.evaluators.cases.search import search_recall
from steplens.evaluators.cases.trajectory import match_trajectory
from steplens.evaluators.judge.client import Judge
from steplens.evaluators.judge.errors import OverBudget
from steplens.schemas.errors import SteplensError
from steplens.schemas.evaluations import (
    DEFAULT_RUBRIC,
    Answer,
    CaseContent,
    CaseScore,
    EvaluationSet,
    Expected,
    ToolCall,
    ToolScorer,
)
from steplens.schemas.scores import State
lazy from steplens.evaluators.cases.charts import ChartScorer
lazy from steplens.evaluators.cases.sql.scorer import SqlScorer

log = logging.getLogger(__name__)

Compare = Callable[[ToolCall, ToolCall], Outcome]
Task = tuple[str, str | None, Callable[[], Outcome] | str]
"""A scorer's name, the tool that it is about, and the work, or why the scorer does not apply."""

BUILT_IN: dict[str, ToolScorer] = {
    "execute_query": "sql_tool",
    "generate_chart_from_sql": "chart_tool",
    "search_catalog": "search_catalog_tool",
}
MAX_SPARE_CALLS = 20
"""A query is run, or a chart drawn, for at most this many calls beyond those expected: the last ones."""


def score_case(
    case: CaseContent, answer: Answer, evaluation_set: EvaluationSet, judge: Judge | None
) -> list[CaseScore]:
    """Safe to call from several threads. It never raises: a score that cannot be given says why."""
    context, expected = Context(case.inputs, evaluation_set, judge), case.expected
    tasks = [*_reply_tasks(expected, answer, context), *_call_tasks(expected, answer, context)]
    return [_scored(*task, answer) for task in tasks]


def _scored(scorer: str, tool_name: str | None, work: Callable[[], Outcome] | str, answer: Answer) -> CaseScore:
    def missing(state: State, reason: str) -> CaseScore:
        return CaseScore(scorer=scorer, state=state, reason=reason, tool_name=tool_name)

    if isinstance(work, str):
        return missing("not_applicable", work)
    if answer.error is not None:
        return missing("error", f"The agent gave no answer: {answer.error}")
    try:
        outcome = work()
        outcome = outcome.appeal() if outcome.appeal else outcome
        return CaseScore(scorer=scorer, value=outcome.value, reason=outcome.reason, tool_name=tool_name)
    except OverBudget as error:
        return missing("over_budget", str(error))
    except SteplensError as error:
        return missing("error", str(error))
    except Exception as error:
        log.exception("the scorer %s failed", scorer)
        return missing("error", f"The scorer failed ({type(error).__name__}).")


def _reply_tasks(expected: Expected, answer: Answer, context: Context) -> Iterator[Task]:
    # A rubric of the user's own can grade a case that expects nothing in particular.
    by_rubric_alone = expected.tool_calls is None and context.evaluation_set.rubric != DEFAULT_RUBRIC
    if expected.output is None and not by_rubric_alone:
        return
    if context.judge:
        yield "llm_judge", None, partial(replies.llm_judge, expected.output, answer.output, context)
        return
    yield "llm_judge", None, NO_JUDGE
    if expected.output is not None:
        partly = replies.field_match if isinstance(expected.output, dict | list) else replies.text_f1
        for scorer in (replies.exact_match, partly):
            yield scorer.__name__, None, partial(scorer, expected.output, answer.output)


def _call_tasks(expected: Expected, answer: Answer, context: Context) -> Iterator[Task]:
    if expected.tool_calls is None:
        return
    scorers = BUILT_IN | context.evaluation_set.tool_scorers
    for name in dict.fromkeys(call.tool_name for call in expected.tool_calls):
        wanted, made = ([c for c in calls if c.tool_name == name] for calls in (expected.tool_calls, answer.tool_calls))
        yield from _tool_tasks(scorers.get(name, "llm_judge_tool"), wanted, made, context)
    if mode := context.evaluation_set.trajectory or (None if expected.tool_calls else "strict"):
        # There are many ways to write one query or chart, and their own scorers tell which are right.
        calls = [
            ToolCall(tool_name=call.tool_name) if scorers.get(call.tool_name) in ("sql_tool", "chart_tool") else call
            for call in expected.tool_calls
        ]
        yield "trajectory", None, partial(match_trajectory, calls, answer.tool_calls, mode)


def _tool_tasks(scorer: ToolScorer, wanted: list[ToolCall], made: list[ToolCall], context: Context) -> Iterator[Task]:
    name = wanted[0].tool_name
    if scorer == "sql_tool" or scorer == "chart_tool":
        compare = SqlScorer(context) if scorer == "sql_tool" else ChartScorer(context)
        yield from _paired_tasks(scorer, compare, wanted, made[-len(wanted) - MAX_SPARE_CALLS :])
    elif scorer == "llm_judge_tool" and context.judge:
        yield from _paired_tasks(scorer, partial(llm_judge_tool, context), wanted, made)
    elif scorer == "llm_judge_tool":
        yield scorer, name, NO_JUDGE
        yield from _paired_tasks("tool_match", tool_match, wanted, made)
    else:
        for call in (call for call in wanted if call.result is not None):
            yield scorer, name, partial(search_recall, call, made) if made else partial(_not_made, name, 0)
        if by_arguments := [call for call in wanted if call.result is None]:
            yield (
                scorer,
                name,
                "An expected search gives no `result` to recall, so `tool_match` compares its arguments.",
            )
            yield from _paired_tasks("tool_match", tool_match, by_arguments, made)


def _paired_tasks(
    scorer: str, compare: Compare, wanted: Sequence[ToolCall], made: Sequence[ToolCall]
) -> Iterator[Task]:
    """Each expected call is scored against a call of its own: the best, else the most alike, else the latest."""

    @cache
    def compared(row: int, column: int) -> Outcome | SteplensError:
        try:
            return compare(wanted[row], made[column])
        except SteplensError as error:
            return error

    def worth(row: int, column: int) -> float:
        outcome = compared(row, column)
        # A call that could not be scored may have been the right one, so it comes before a wrong one.
        rank = 0.75 if isinstance(outcome, SteplensError) else outcome.value or 0.5 * bool(outcome.appeal)
        unlike = len(argument_differences(wanted[row], made[column]))
        return rank - 1e-4 * unlike + 1e-5 * column / len(made)

    @cache
    def pairs() -> dict[int, int]:
        return assign(len(wanted), len(made), worth)

    def score(row: int) -> Outcome:
        if row not in pairs():
            return _not_made(wanted[row].tool_name, len(made))
        outcome = compared(row, pairs()[row])
        if isinstance(outcome, SteplensError):
            raise outcome
        return outcome

    return ((scorer, call.tool_name, partial(score, row)) for row, call in enumerate(wanted))


def _not_made(tool_name: str, made: int) -> Outcome:
    return Outcome(
        0,
        f"The agent called {tool_name} fewer times than expected." if made else f"The agent did not call {tool_name}.",
    )
