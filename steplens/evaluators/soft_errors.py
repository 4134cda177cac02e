"""Calls that failed in all but name: the log shows no error, yet the result is a refusal."""

from collections.abc import Sequence
from dataclasses import replace

from steplens.evaluators.tool_completeness.failures import check_failure
from steplens.evaluators.tool_names import effect_of
from steplens.schemas.session import Interaction

_LONGEST_NOTICE = 250


def with_soft_errors(steps: Sequence[Interaction]) -> list[Interaction]:
    """The interactions, with a copy marked as an error in place of each such call."""
    return [replace(step, error=True) if _was_refused(step) else step for step in steps]


def _was_refused(step: Interaction) -> bool:
    result = step.tool_response
    if not result or step.error or len(result) > _LONGEST_NOTICE:
        return False
    failure = check_failure(step, result)
    # To find nothing is a result for a lookup, but a change that found nothing to change was not made.
    return bool(failure and failure.fault and (failure.fault == "tool_error" or effect_of(step.tool_name) == "write"))
