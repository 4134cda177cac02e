"""Matches the sequence of calls that an agent made against the one expected."""

from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest

from steplens.evaluators.cases.calls import argument_differences, assign
from steplens.evaluators.cases.outcomes import Outcome, shortened
from steplens.schemas.evaluations import ToolCall, TrajectoryMode

_MOST_PROBLEMS = 5


def match_trajectory(expected: Sequence[ToolCall], actual: Sequence[ToolCall], mode: TrajectoryMode) -> Outcome:
    """`subset`: the agent made no call beyond those expected. `superset`: it made at least those."""
    found = _in_order(expected, actual) if mode == "strict" else _in_any_order(expected, actual, mode)
    problems = list(islice(found, _MOST_PROBLEMS))
    return Outcome(float(not problems), " ".join(problems) or f"The calls match ({mode}).")


def _in_order(expected: Sequence[ToolCall], actual: Sequence[ToolCall]) -> Iterator[str]:
    for index, (wanted, made) in enumerate(zip_longest(expected, actual)):
        if made is None:
            yield _missing(index, wanted)
        elif wanted is None:
            yield _extra(index, made)
        elif wanted.tool_name != made.tool_name:
            yield f"Call {index + 1} should be {_written(wanted)} but is {_written(made)}."
        elif found := argument_differences(wanted, made):
            yield _differing(index, made, found)


def _in_any_order(expected: Sequence[ToolCall], actual: Sequence[ToolCall], mode: TrajectoryMode) -> Iterator[str]:
    pairs = _closest_pairs(expected, actual)
    for wanted, made in sorted(pairs.items()):
        if found := argument_differences(expected[wanted], actual[made]):
            yield _differing(made, actual[made], found)
    if mode != "subset":
        yield from (_missing(index, call) for index, call in enumerate(expected) if index not in pairs)
    if mode != "superset":
        paired = set(pairs.values())
        yield from (_extra(index, call) for index, call in enumerate(actual) if index not in paired)


def _closest_pairs(expected: Sequence[ToolCall], actual: Sequence[ToolCall]) -> dict[int, int]:
    """Pairs calls of the same tool: as many equal ones as there can be, and the rest by their fewest differences."""
    pairs: dict[int, int] = {}
    for name in {call.tool_name for call in expected}:
        wanted, made = ([i for i, call in enumerate(calls) if call.tool_name == name] for calls in (expected, actual))
        found = _closest_of_one_tool([expected[index] for index in wanted], [actual[index] for index in made])
        pairs |= {wanted[row]: made[column] for row, column in found.items()}
    return pairs


def _closest_of_one_tool(expected: Sequence[ToolCall], actual: Sequence[ToolCall]) -> dict[int, int]:
    def worth(row: int, column: int) -> float:
        count = len(argument_differences(expected[row], actual[column]))
        return 1 / count if count else len(expected) + 1

    return assign(len(expected), len(actual), worth)


def _differing(index: int, call: ToolCall, found: Sequence[str]) -> str:
    return f"Call {index + 1} ({call.tool_name}): {'; '.join(found)}."


def _missing(index: int, call: ToolCall) -> str:
    return f"Expected call {index + 1}, {_written(call)}, was not made."


def _extra(index: int, call: ToolCall) -> str:
    return f"Call {index + 1}, {_written(call)}, was not expected."


def _written(call: ToolCall) -> str:
    return f"{call.tool_name}({shortened(call.args)})"
