"""What a kind of instruction is made of: a pattern that finds it, and a check of the reply."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

from steplens.evaluators.instruction_following.clauses import QUOTED, VERBS, Clause
from steplens.evaluators.instruction_following.passage import Passage

Certainty = Literal["sure", "doubtful", "undecided"]


@dataclass(frozen=True, slots=True)
class Miss:
    """How a reply departs from an instruction."""

    problem: str
    """Follows "The reply", as in "has 4 commas"."""
    quote: str = ""
    certainty: Certainty = "sure"
    """`doubtful` if it keeps the instruction on some reading; `undecided` if this reply cannot be checked."""
    where: str = "The reply"


Check = Callable[[Passage], Miss | None]
UNDECIDED = Miss("cannot be checked", certainty="undecided")


@dataclass(slots=True)
class Instruction:
    fault: str
    topic: str
    """A later message's instruction replaces earlier ones on its topic."""
    check: Check
    quote: str = ""
    standing: bool = False
    may_concern_tools: bool = False
    """It could be about what the agent should do, such as saving a file as CSV, rather than about its reply."""
    claim: tuple[str, object] | None = None
    """A subject that has one value for a whole reply, such as its language, and the value asked for."""


NEGATION = (
    r"\b(?:not|never|no|without|avoid(?:ing)?|refrain(?:ing)? from|cannot|\w{2,6}n't|dont|stop(?! words)|omit|exclude"
    r"|excluding|skip|leave out|free (?:of|from)|instead of|rather than|(?:stay away|steer clear) (?:from|of)"
    r"|(?:forbidden|prohibited) (?:to|from))\b"
)
_NEGATED = re.compile(rf"{NEGATION}(?! (?:forget|fail|only|more than|less than|fewer than|matter))")
_DOUBLE_NEGATIVE = re.compile(r"(?:\bnot|\bnever|n't) (?:\w+ ){1,4}$")  # "never answer without"
_NEW_DEMAND = re.compile(
    rf"[;(]| - |—|\b(?:but|instead(?! of)|then)\b|(?:,|\band)(?: (?:also|just|only|always|please))? "
    rf"(?=(?:{VERBS}|must|should|in|with|at|it|your|the (?:word|letter|entire|whole))\b)"
)
_LISTED_LINE = re.compile(r"[ \t]*(?:[-*•]|\d{1,2}[.)])?[ \t]*[\"“']?(.{1,80}?)[\"”']?[ \t\r]*")
_SEPARATOR = r"(?:,? (?:and|or|nor) |, ?| ?/ ?)"
_TERM = rf"(?:{QUOTED}|(?!(?:in|at|and|or|nor|that|which|to|as|from|for|of|should|must|{VERBS})\b)[^\W_][\w'-]*+)"
QUOTED_TERMS = rf"\[?{QUOTED}(?:(?:{_SEPARATOR}| ){QUOTED}){{0,30}}\]?"
TERMS = rf"(?:{QUOTED_TERMS}|\[?{_TERM}(?:{_SEPARATOR}(?!(?:the|do|don't|your|it|no|not)\b){_TERM}){{0,30}}\]?)"
"""A list of quoted phrases, or of single words."""


@dataclass(slots=True)
class Found:
    """A pattern's match in a clause."""

    clause: Clause
    match: re.Match[str]

    def __getitem__(self, group: str) -> str:
        return self.match.groupdict().get(group) or ""

    @property
    def before(self) -> str:
        return self.clause.text[: self.match.start()]

    @property
    def after(self) -> str:
        return self.clause.text[self.match.end() :]

    @property
    def negated(self) -> bool:
        text, start = self.clause.text, self.match.start()
        since = max((new.end() for new in _NEW_DEMAND.finditer(text) if new.end() <= start), default=0)
        return any(negation.end() <= start for negation in _NEGATED.finditer(text, since))

    @property
    def following(self) -> str:
        """The prompt from the end of the match, as it was written."""
        end = self.clause.start + self.match.end()
        return self.clause.prompt[end : end + 2_000]

    def verbatim(self, group: str) -> str:
        start, end = self.match.span(group)
        return self.clause.original[start:end]

    def terms(self, group: str = "terms") -> list[str]:
        """The members of a TERMS group, as they were written."""
        masked, original = self[group], self.verbatim(group)
        if '"' in masked:
            quotes = (original[quote.start() + 1 : quote.end() - 1] for quote in re.finditer(QUOTED, masked))
            return [quote.strip().rstrip(",") for quote in quotes if quote.strip(" ,")]
        return [term for term in re.split(_SEPARATOR, original.strip("[]")) if term]

    def listed(self) -> list[str]:
        """The lines under a clause that ends with a colon."""
        rest, _, below = self.following.partition("\n")
        if rest.strip(" :\r"):
            return []
        lines = [_LISTED_LINE.fullmatch(line) for line in re.split(r"\n\s*\n", below.strip())[0].splitlines()]
        return [line[1] for line in lines if line] if all(lines) else []


Builder = Callable[[Found], Iterable[Instruction]]
compiled = cache(re.compile)
"""Patterns are compiled when a prompt first needs them, which keeps importing quick."""


@dataclass(frozen=True, slots=True)
class Rule:
    triggers: frozenset[str]
    """The pattern is tried only on clauses that have one of these words."""
    pattern: str
    build: Builder
    negatable: bool

    def instructions(self, clause: Clause) -> Iterator[Instruction]:
        for match in compiled(self.pattern).finditer(clause.text):
            found = Found(clause, match)
            if match[0].startswith("without") and _DOUBLE_NEGATIVE.search(found.before):
                continue
            # In "no markdown, no preamble", the second negation is the instruction's own.
            if self.negatable or not found.negated or _NEGATED.match(match[0]):
                yield from self.build(found)


RULES: list[Rule] = []


def rule(triggers: str, pattern: str, negatable: bool = False) -> Callable[[Builder], Builder]:
    """Add a kind of instruction whose check depends on what the pattern captured. It is ignored after a negation."""

    def add(build: Builder) -> Builder:
        RULES.append(Rule(frozenset(triggers.split()), pattern, build, negatable))
        return build

    return add


negatable_rule = partial(rule, negatable=True)
"""The same for a kind that is also read after a negation, such as "do not start with"."""


def plain_rule(triggers: str, pattern: str, fault: str, topic: str = "") -> Callable[[Check], Check]:
    """Add a kind of instruction that is always checked in the same way."""

    def add(check: Check) -> Check:
        rule(triggers, pattern)(lambda found: [Instruction(fault, topic or pattern, check)])
        return check

    return add


def unless(kept: object, problem: str, quote: str = "", certainty: Certainty = "sure") -> Miss | None:
    return None if kept else Miss(problem, quote, certainty)


def first_of(offenders: Iterable[str], problem: str) -> Miss | None:
    return next((Miss(problem, offender) for offender in offenders), None)
