"""Notices an agent asking for the same thing in other words, and whether that brings anything new."""

import re
from dataclasses import dataclass, field

from steplens.evaluators.calls import argument_values, same_goal
from steplens.evaluators.findings import Finding
from steplens.evaluators.text import content_words, quote, stems, words
from steplens.evaluators.tool_names import effect_of, verb_of
from steplens.schemas.session import Interaction

_LONGEST_QUERY = 1000
_CODE_ARGUMENTS = frozenset(("command", "cmd", "code", "script", "sql"))
_CODE = re.compile(r"[\n=|;{]|\w\(|^(?i:select) |^[\W\d]*$")
_SUBSTANTIAL_RESULT = 300
_REWORDED = 0.5
"""The share of a query's terms that earlier queries must have used."""
_STALE = 0.3
"""A result is stale when less than this share of its words is new."""


@dataclass(slots=True)
class _Attempts:
    """One tool's calls in the current turn. Texts are split only once a second query needs them."""

    unread: list[tuple[str, str]] = field(default_factory=list)
    terms: set[str] = field(default_factory=set)
    seen: set[str] = field(default_factory=set)
    results: set[str] = field(default_factory=set)
    last_query: str = ""
    last_step: Interaction | None = None
    rewordings: int = 0
    stale: int = 0

    def catch_up(self) -> None:
        for query, result in self.unread:
            self.terms |= stems(query)
            self.seen |= content_words(result)
        self.unread.clear()


class Progress:
    def __init__(self) -> None:
        self._turn = -1
        self._by_tool: dict[tuple[str, str], _Attempts] = {}

    def check(self, step: Interaction) -> Finding | None:
        if step.error or effect_of(step.tool_name) == "write" or verb_of(step.tool_name) == "think":
            return None
        if step.turn != self._turn:
            self._turn, self._by_tool = step.turn, {}
        query, result = _query_of(step), step.tool_response or ""
        attempts = self._by_tool.get((step.agent, step.tool_name))
        found = None
        if attempts is None:
            attempts = self._by_tool[step.agent, step.tool_name] = _Attempts()
        elif query and result and attempts.last_step and same_goal(attempts.last_step, step):
            found = _reworded(step, query, result, attempts)
        if not found and len(result) >= _SUBSTANTIAL_RESULT and result in attempts.results:
            found = Finding(0.6, "Other arguments brought a result that the agent already had.", None, [quote(result)])
        attempts.unread.append((query, result))
        attempts.results.add(result)
        if query:
            attempts.last_query, attempts.last_step = query, step
        return found


def _query_of(step: Interaction) -> str:
    """The free text among the arguments. Code and documents are edited and run again, which is not rewording."""
    phrases = [value for value in argument_values(step.arguments) if " " in value and len(value) < _LONGEST_QUERY]
    if not phrases or (isinstance(step.arguments, dict) and not _CODE_ARGUMENTS.isdisjoint(step.arguments)):
        return ""
    return " ".join([phrase for phrase in phrases if not _CODE.search(phrase)])


def _reworded(step: Interaction, query: str, result: str, attempts: _Attempts) -> Finding | None:
    attempts.catch_up()
    terms, returned = stems(query), content_words(result)
    if not terms or len(terms & attempts.terms) < _REWORDED * len(terms) or _has_new_subject(step, query, attempts):
        return None
    novelty = len(returned - attempts.seen) / max(1, len(returned))
    if query == attempts.last_query and novelty and result not in attempts.results:
        return None  # another page, or another filter
    attempts.rewordings += 1
    evidence = [quote(step.action)]
    if novelty >= _STALE:
        reason = f"Rewording {attempts.rewordings} of the same query, though it did bring something new."
        return Finding(0.5 + 0.3 / attempts.rewordings, reason, None, evidence)
    attempts.stale += 1
    reason = (
        f"Rewording {attempts.rewordings} of the same query, and {1 - novelty:.0%} of its result was seen before. "
        "Try another approach, or answer with what is known."
    )
    if attempts.rewordings == 1:
        return Finding(0.6, reason, None, evidence)
    return Finding(max(0.15, 0.5 - 0.05 * attempts.stale), reason, "no_progress", evidence)


def _has_new_subject(step: Interaction, query: str, attempts: _Attempts) -> bool:
    """Whether the query takes up a name or number that the user or a result gave, and no query has tried."""
    asked = content_words(step.input)
    names = (name for name in query.split() if not name.islower() and not stems(name) <= attempts.terms)
    return any(word in asked or word in attempts.seen for name in names for word in words(name)[:1])
