"""What tool calls do, and how two of them relate: the same call, or a later one that makes a failure good."""

import re
from typing import Any, Literal

from steplens.evaluators.text import STOP_WORDS, cached, name_words, stem, word_set, words
from steplens.schemas.session import Interaction

Effect = Literal["read", "write", "unknown"]

_READ_VERBS = word_set("""get list search find fetch read lookup look query retrieve check show view describe inspect
count calculate calc compute convert validate verify compare estimate translate summarize summarise analyze analyse
browse poll think is has can ls cat grep glob pwd display wait sleep""")
WRITE_VERBS = word_set("""create update delete remove cancel book reserve send post put patch write save store insert
modify change edit set pay charge refund purchase buy place submit issue schedule reschedule exchange return upgrade
downgrade enable disable activate deactivate suspend resume approve reject assign publish deploy merge commit push
upload rename move register subscribe unsubscribe reset revoke grant invite archive drop add append apply close
transfer withdraw deposit""")
_ONLY_WITH_AN_OBJECT = frozenset(("add", "set", "return"))
_HANDOVER = frozenset(("agent", "agents", "human", "assistant", "operator"))
_GENERAL_SOURCES = frozenset(("web", "internet", "browser", "google", "wikipedia", "backup", "fallback"))
_TRANSIENT = re.compile(
    r"time[d ]*out|temporar|try again|retry|unavailable|rate.?limit|too many|overload|busy|connection|network"
    r"|gateway|internal|\b(?:429|50[0234])\b",
    re.I,
)
_MOST_VALUES = 64


def name_parts(tool_name: str) -> list[str]:
    """The prefixes of servers and namespaces, then the tool's own name."""
    return re.split(r"__|[./:]|(?:server|service|mcp)-|-(?=[^-]*[_A-Z])", tool_name[:200])


@cached
def verb_of(tool_name: str) -> str:
    """The first known verb of a tool's name, past any server's prefix."""
    for part in reversed(name_parts(tool_name)):
        named = name_words(part)
        for word in named:
            if word in _READ_VERBS or (word in WRITE_VERBS and (word != named[-1] or word not in _ONLY_WITH_AN_OBJECT)):
                return word
    return ""


def is_handover(tool_name: str) -> bool:
    """Whether a tool passes the conversation to a person or another agent."""
    return verb_of(tool_name) == "transfer" and not _HANDOVER.isdisjoint(name_words(tool_name))


@cached
def effect_of(tool_name: str) -> Effect:
    """Whether a tool only reads or changes something, as far as its name tells."""
    verb = verb_of(tool_name)
    if verb in _READ_VERBS or is_handover(tool_name):
        return "read"
    return "write" if verb else "unknown"


@cached
def subject_of(tool_name: str) -> frozenset[str]:
    """The stems of a tool's name, less its verb."""
    return frozenset(map(stem, set(name_words(tool_name)) - STOP_WORDS - {verb_of(tool_name)}))


def call_key(step: Interaction) -> tuple[str, str, str]:
    """Equal for the same call by the same agent, in whatever order its arguments were written."""
    arguments = step.arguments
    return step.agent, step.tool_name, repr(sorted(arguments.items()) if isinstance(arguments, dict) else arguments)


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
        or (bool(first.tools) and all(tool.name != first.tool_name for tool in first.tools))
    )


def makes_good(failed: Interaction, later: Interaction) -> bool:
    """Whether a later call does what a failed one was meant to do."""
    if later.error:
        return False
    if failed.tool_name == later.tool_name and failed.arguments == later.arguments:
        return True
    # Calls of one reply were chosen before any of them had failed.
    return later.model_call != failed.model_call and same_goal(failed, later)


def _differ_in_subject(first: Interaction, second: Interaction) -> bool:
    """Whether the leading argument, if it is a name or an id, has become another."""
    leading = [value[:500].casefold() for value in argument_values(first.arguments)[:1]]
    later = [value[:500].casefold() for value in argument_values(second.arguments)]
    return any(old.count(" ") < 2 and not any(old in new for new in later) for old in leading)


def argument_words(step: Interaction) -> set[str]:
    return {word for value in argument_values(step.arguments) for word in words(value[:500])} - STOP_WORDS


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
