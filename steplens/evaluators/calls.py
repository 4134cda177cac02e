"""A tool call's values, and how calls relate: the same call, one that builds on a result or makes a failure good."""

import re
from collections.abc import Iterable
from typing import Any

from steplens.evaluators.text import STOP_WORDS, content_words, name_words, stem, word_set, words
from steplens.evaluators.tool_names import effect_of, own_name, subject_of
from steplens.schemas.session import Interaction

_GENERAL_SOURCES = word_set("web internet browser google wikipedia backup fallback")
_TRANSIENT = re.compile(
    r"time[d ]*out|temporar|try again|retry|unavailable|rate.?limit|too many|overload|busy|connection|network"
    r"|gateway|internal|\b(?:429|50[0234])\b",
    re.I,
)
_MOST_VALUES = 64


def call_key(step: Interaction) -> tuple[str, str, str]:
    """Equal for the same call by the same agent, in whatever order its arguments were written."""
    return step.agent, step.tool_name, repr(_in_order(step.arguments))


def _in_order(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _in_order(value[name]) for name in sorted(value, key=str)}
    return list(map(_in_order, value)) if isinstance(value, list) else value


def argument_values(arguments: Any) -> list[str]:
    """The first strings and numbers among the arguments, as text."""
    values: list[str] = []
    pending = [arguments]
    for value in pending:
        if isinstance(value, str):
            values.append(value)
        elif isinstance(value, dict | list):
            pending += list(value.values() if isinstance(value, dict) else value)[: max(0, _MOST_VALUES - len(pending))]
        elif value is not None and not isinstance(value, bool):
            values.append(str(value))
    return values


def argument_text(arguments: Any) -> str:
    """The opening of each of those values, as one text."""
    return " ".join([value[:300] for value in argument_values(arguments)])


def argument_words(step: Interaction) -> set[str]:
    return {word for value in argument_values(step.arguments) for word in words(value[:500])} - STOP_WORDS


def is_built_on(call: Interaction, result: str, later: Iterable[Interaction]) -> bool:
    """Whether one of the later calls passes on a word that the result brought."""
    new = content_words(result) - content_words(call.input) - content_words(call.action)
    return any(not new.isdisjoint(words(value)) for step in later for value in argument_values(step.arguments))


def is_transient(step: Interaction) -> bool:
    """Whether a failure is of a kind that can pass by itself. One with no message may be."""
    return not step.tool_response or _TRANSIENT.search(step.tool_response, 0, 400) is not None


def same_goal(first: Interaction, second: Interaction) -> bool:
    """Whether two calls are after the same thing: a retry, a correction, or another tool on the same subject."""
    before, after = argument_words(first), argument_words(second)
    if first.tool_name == second.tool_name:
        # Swapping one thing that the user named for another is the next item on a list.
        asked = set(words(first.input))
        dropped, added = before - after, after - before
        if dropped and added and dropped <= asked and added <= asked:
            return False
        # After a timeout there was nothing to correct, so a call about something else is not a second try.
        return not (first.error and is_transient(first) and _differ_in_subject(first, second))
    if (effect_of(first.tool_name) == "write") != (effect_of(second.tool_name) == "write"):
        return False
    if before and after and before.isdisjoint(after):
        return False
    return (
        not subject_of(first.tool_name).isdisjoint(subject_of(second.tool_name) | set(map(stem, after)))
        or not _GENERAL_SOURCES.isdisjoint(name_words(second.tool_name))
        or _names_no_tool(first)
    )


def makes_good(failed: Interaction, later: Interaction) -> bool:
    """Whether a later call does what a failed one was meant to do."""
    if later.error:
        return False
    if failed.tool_name == later.tool_name and failed.arguments == later.arguments:
        return True
    # Calls of one reply were chosen before any of them had failed.
    return later.model_call != failed.model_call and same_goal(failed, later)


def _names_no_tool(step: Interaction) -> bool:
    """Whether the tools on offer are known, and the call is to none of them, with or without its namespace."""
    names = step.tool_name, own_name(step.tool_name)
    return bool(step.tools) and all(tool.name not in names for tool in step.tools)


def _differ_in_subject(first: Interaction, second: Interaction) -> bool:
    """Whether the leading argument, if it is a name or an id, has become another."""
    leading = [value[:500].casefold() for value in argument_values(first.arguments)[:1]]
    later = [value[:500].casefold() for value in argument_values(second.arguments)]
    return any(old.count(" ") < 2 and not any(old in new for new in later) for old in leading)


class OpenFailures:
    """The latest failed calls that nothing has made good so far."""

    _KEPT = 8

    def __init__(self) -> None:
        self.steps: list[Interaction] = []

    def add(self, step: Interaction) -> bool:
        """Take in the next call, and say whether it made a failure good."""
        before = len(self.steps)
        if step.error:
            self.steps = [*self.steps[1 - self._KEPT :], step]
        elif before:
            self.steps = [failed for failed in self.steps if not makes_good(failed, step)]
        return len(self.steps) < before
