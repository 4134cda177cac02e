"""Sends each argument's values to the checks for their kind, and finds what the user gave but the call left out."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from steplens.evaluators.calls import argument_values
from steplens.evaluators.findings import Finding, shown
from steplens.evaluators.text import has_digit, numbers, stem, stems, word_set, words
from steplens.evaluators.tool_calling.context import Context
from steplens.evaluators.tool_calling.formats import MOMENT, check_format, check_moment
from steplens.evaluators.tool_calling.grounding import check_text
from steplens.evaluators.tool_calling.quantities import check_arithmetic, check_number, unused_numbers
from steplens.evaluators.tool_calling.toolbox import Parameter, plain

MAX_VALUES = 50
"""Of a call's arguments, and of the values in one, only this many are judged."""

_NEGATIONS = word_set("no not non without exclude excluding don dont never except instead skip disable off from")
_DECIMAL = re.compile(r"-?\d{1,15}(?:\.\d{1,15})?")
_FLAG_VERBS = frozenset(map(stem, word_set("include show use with return enable get flag allow need")))


def check_values(context: Context) -> list[Finding]:
    """The worst finding about each argument."""
    findings = []
    for name, value in islice(context.arguments.items(), MAX_VALUES):
        parameter = context.tool.root.field(name)
        if isinstance(value, dict | list):
            found = (_check(context, *leaf) for leaf in islice(_leaves(parameter, value), MAX_VALUES))
            finding = min(filter(None, found), key=lambda finding: finding.value, default=None)
        else:
            finding = _check(context, parameter, value)
        if finding:
            findings.append(finding)
    for parameter in context.tool.optional:
        if context.arguments.get(parameter.name) is None and (finding := _check_omitted(context, parameter)):
            findings.append(finding)
    return findings


def _leaves(parameter: Parameter, value: Any) -> Iterator[tuple[Parameter, Any]]:
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _leaves(parameter.field(name), child)
    elif isinstance(value, list):
        for child in value:
            yield from _leaves(parameter, child)
    else:
        yield parameter, value


def _check(context: Context, parameter: Parameter, value: Any) -> Finding | None:
    if isinstance(value, bool):
        return _check_flag(context, parameter, value)
    if value is None:
        return None
    if parameter.choices or (parameter.default is not None and plain(value) == parameter.default):
        return _check_option(context, parameter, value)
    if not isinstance(value, str):
        return check_number(context, parameter, value) or _check_unasked(context, parameter)
    if finding := check_format(parameter, value):
        return finding
    if value[:1].isdigit() and MOMENT.fullmatch(value):
        return check_moment(context, parameter, value)
    if parameter.role != "identifier" and _DECIMAL.fullmatch(value):
        return check_number(context, parameter, float(value) if "." in value else int(value))
    if value in parameter.examples and parameter.role not in ("identifier", "entity"):
        return _check_option(context, parameter, value)
    if parameter.role == "text":
        return check_arithmetic(context, parameter, value)
    return check_text(context, parameter, value)


def _is_asked(choice: Any, request: str) -> bool:
    parts = stems(choice) if isinstance(choice, str) else frozenset()
    return bool(parts) and parts <= stems(request)


def _other_choices(context: Context, parameter: Parameter, value: str | None) -> list[str]:
    """The parameter's other choices that the request names and that no call of the turn uses."""
    request = context.call.input
    named = [
        choice
        for choice in (parameter.choices or parameter.examples)[:100]
        if _is_asked(choice, request)
        and plain(choice) not in (value, "yes")
        and not stems(choice) <= stems(context.tool.name)
    ]
    return named and [choice for choice in named if not _is_asked(choice, context.values_of_turn)]


def _check_option(context: Context, parameter: Parameter, value: Any) -> Finding | None:
    name, request = parameter.name, context.call.input
    if _is_asked(value, request) or (not isinstance(value, str) and value in numbers(request)):
        return None
    if others := _other_choices(context, parameter, plain(value)):
        reason = f"`{name}` is {shown(value)}, but the request says {shown(others[0])}."
        negations = _NEGATIONS.intersection(words(request))
        is_plain = all(stem(word) in stems(others[0]) for word in negations)  # "disable" may name the choice itself
        is_fault = bool(parameter.choices) and is_plain and len(words(request)) < 40
        is_fault = is_fault and not any(_is_asked(value, text) for text in _recent(context))
        return Finding(0.42 if is_fault else 0.7, reason, "contradicts_request", [str(value), request], name)
    if plain(value) == parameter.default or any(_is_asked(value, text) for text in _recent(context)):
        return None
    reason = f"`{name}` is set to {shown(value)}, which the request does not mention."
    return Finding(0.97 if parameter.required else 0.93, reason, "invented_value", [str(value)], name)


def _recent(context: Context) -> list[str]:
    return [*context.sources.requests[-3:], context.sources.last_reply, context.sources.last_result]


def _is_wanted(context: Context, parameter: Parameter) -> bool:
    """Whether the request uses the words that set this parameter apart from its tool."""
    own = parameter.stems - _FLAG_VERBS - stems(context.tool.name)
    return bool(own) and own <= stems(context.call.input)


def _check_flag(context: Context, parameter: Parameter, value: bool) -> Finding | None:
    name, request = parameter.name, context.call.input
    if _is_wanted(context, parameter):
        if value or not _NEGATIONS.isdisjoint(words(request)):
            return None
        return Finding(0.8, f"`{name}` is off, though the request mentions it.", "contradicts_request", [request], name)
    if parameter.default in (None, plain(value)):
        return None
    return Finding(0.95, f"`{name}` departs from its default unasked.", "invented_value", argument=name)


def _is_inside_another(context: Context, value: str) -> bool:
    return any(_is_asked(value, other) and len(words(other)) < 5 for other in argument_values(context.arguments))


def _check_unasked(context: Context, parameter: Parameter) -> Finding | None:
    """A number can occur in the request by chance. An option that it does not speak of is still the agent's idea."""
    if parameter.required or not stems(context.call.input).isdisjoint(parameter.stems | stems(parameter.description)):
        return None
    return Finding(0.97, f"`{parameter.name}` is set unasked.", "invented_value", argument=parameter.name)


def _check_omitted(context: Context, parameter: Parameter) -> Finding | None:
    name, request = parameter.name, context.call.input
    if others := _other_choices(context, parameter, parameter.default):
        reason = f"The request says {shown(others[0])}, but the call leaves out `{name}`."
        return Finding(0.7, reason, "omitted_value", [request], name)
    if isinstance(parameter.schema.get("default"), str) and _is_inside_another(context, parameter.schema["default"]):
        return Finding(0.94, f"The value for `{name}` was put into another argument.", "omitted_value", argument=name)
    if not _is_wanted(context, parameter) or parameter.default == "true":
        takes_number = "integer" in parameter.types or "number" in parameter.types
        if takes_number and has_digit(request) and unused_numbers(context):
            return Finding(
                0.94, f"The request has a number that `{name}` might have taken.", "omitted_value", argument=name
            )
        return None
    if any(name in step.arguments for step in context.neighbours() if isinstance(step.arguments, dict)):
        return None
    if parameter.stems <= stems(" ".join(argument_values(context.arguments))):
        return None
    return Finding(
        0.88, f"The request mentions `{name}`, but the call leaves it out.", "omitted_value", [request], name
    )
