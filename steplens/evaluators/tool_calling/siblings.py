"""Checks a call against those that the same model reply made just before it."""

from typing import Any

from steplens.evaluators.calls import argument_values
from steplens.evaluators.findings import Finding
from steplens.evaluators.text import has_digit, stems, word_set, words
from steplens.evaluators.tool_calling.context import NEARBY, Context
from steplens.evaluators.tool_names import argument_role
from steplens.schemas.session import Interaction

_REPEATEDLY = word_set("twice thrice times again random randomly roll flip repeat another copies")
_SEVERAL = word_set("and or also then both each all every compare versus vs between plus respectively")


def check_siblings(context: Context) -> Finding | None:
    call, found = context.call, []
    for place in range(context.position - 1, max(-1, context.position - NEARBY), -1):
        earlier = context.steps[place]
        if earlier.model_call != call.model_call or earlier.type != "tool_use":
            break
        if not earlier.error and (finding := _compare(earlier, call)):
            found.append(finding)
    return min(found, key=lambda finding: finding.value) if found else None


def _compare(earlier: Interaction, call: Interaction) -> Finding | None:
    def finding(value: float, reason: str) -> Finding:
        return Finding(value, reason, "duplicate_call", [call.action, earlier.action])

    first, second, asked = earlier.arguments, call.arguments, words(call.input)
    is_same_tool = earlier.tool_name == call.tool_name
    if is_same_tool and first == second:
        if earlier.tool_response != call.tool_response or not _REPEATEDLY.isdisjoint(asked):
            return None
        return finding(0.4, "The same reply makes this exact call twice.")
    if is_same_tool and isinstance(first, dict) and isinstance(second, dict):
        changed = [name for name in first.keys() | second.keys() if first.get(name) != second.get(name)]
        varied = [value for name in changed for given in (first, second) for value in argument_values(given.get(name))]
        is_unasked = any(not stems(value) <= stems(call.input) for value in varied if not has_digit(value))
        if len(changed) == 1 and is_unasked and argument_role(changed[0]) in ("other", "setting"):
            return finding(0.88, f"The same reply also makes this call with a `{changed[0]}` that was not asked for.")
        if (first.items() <= second.items() or second.items() <= first.items()) and not any(map(has_digit, varied)):
            return finding(0.86, "The same reply makes this call both with and without an optional argument.")
        if len(changed) == 1 and all(_is_single(given.get(changed[0])) for given in (first, second)):
            return finding(0.85, f"`{changed[0]}` takes a list, so one call would do for both values.")
    if _values(first) == _values(second) != []:
        return finding(0.85 if is_same_tool else 0.93, "The same reply passes these very values in another call.")
    if _SEVERAL.isdisjoint(asked) and "," not in call.input:
        return finding(0.91, "The request asks for one thing, but the reply makes several calls.")
    return None


def _is_single(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 1


def _values(arguments: Any) -> list[str]:
    return sorted(argument_values(arguments))
