"""Pairs the calls that an agent made with those expected, and scores the calls of a tool with no scorer of its own."""

from collections.abc import Callable
from itertools import islice

lazy from scipy.optimize import linear_sum_assignment

from steplens.evaluators.cases.judging import ask
from steplens.evaluators.cases.outcomes import Context, Outcome, Unscorable
from steplens.evaluators.cases.values import differences
from steplens.schemas.evaluations import ToolCall
from steplens.schemas.jsontext import parsed

MAX_PAIRS = 250_000
_MOST_DIFFERENCES = 5
_INSTRUCTIONS = """You check one tool call of an AI agent against the call that an expert made for the same Inputs.
If both returns are given, compare the returns: does the Actual Call's hold the same information as the Expected \
Call's, as far as the Inputs need it? Otherwise compare the arguments: would they get the same information or have the \
same effect? Wording, order, format and extra detail do not matter. Different facts, missing facts and errors do.
Give your reason first, in one or two sentences, and then the score: 1 if they agree, 0 if they do not, and a fraction \
only if a part of what is needed is there."""


def assign(rows: int, columns: int, worth: Callable[[int, int], float]) -> dict[int, int]:
    """The column for each row that gives the highest total, using no column twice."""
    if rows * columns > MAX_PAIRS:
        raise Unscorable(f"Expected calls times calls made of one tool can be at most {MAX_PAIRS:,}.")
    if not rows or not columns:
        return {}
    if rows == 1:
        return {0: max(range(columns), key=lambda column: worth(0, column))}
    table = [[worth(row, column) for column in range(columns)] for row in range(rows)]
    return {int(row): int(column) for row, column in zip(*linear_sum_assignment(table, maximize=True), strict=True)}


def argument_differences(expected: ToolCall, actual: ToolCall) -> list[str]:
    """An expected call that gives no arguments accepts any."""
    if expected.args is None:
        return []
    found = differences(parsed(expected.args), {} if actual.args is None else parsed(actual.args))
    return [f"argument {each}" for each in islice(found, _MOST_DIFFERENCES)]


def tool_match(expected: ToolCall, actual: ToolCall) -> Outcome:
    """Equal returns where both are given, else equal arguments."""
    found = argument_differences(expected, actual)
    if expected.result is None or actual.result is None:
        return Outcome(
            float(not found), f"The call differs: {'; '.join(found)}." if found else "The call is as expected."
        )
    if wrong := next(differences(parsed(expected.result), parsed(actual.result)), None):
        return Outcome(0, f"The return differs: {'; '.join([wrong, *found])}.")
    return Outcome(1, "The return is as expected.")


def llm_judge_tool(context: Context, expected: ToolCall, actual: ToolCall) -> Outcome:
    def appeal() -> Outcome:
        calls = {"Expected Call": expected, "Actual Call": actual}
        return ask(context, _INSTRUCTIONS, {name: call.model_dump(exclude_none=True) for name, call in calls.items()})

    outcome = tool_match(expected, actual)
    return Outcome(outcome.value, outcome.reason, appeal)
