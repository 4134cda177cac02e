"""Turns a prompt into the instructions that can be checked, and notes those that cannot."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from steplens.evaluators.instruction_following import translations
from steplens.evaluators.instruction_following.clauses import Clause, read_clauses
from steplens.evaluators.instruction_following.kinds.counts import topics_named  # `kinds` fills RULES
from steplens.evaluators.instruction_following.rules import RULES, Instruction
from steplens.evaluators.text import cached, clip, words

MAX_PROMPT = 24_000
"""Of a longer prompt only the two ends are read, which is where instructions stand."""
MAX_INSTRUCTIONS = 40

_CUES = frozenset(("must", "should", "exactly", "least", "each", "every", "only", "never", "ensure", "sure", "avoid"))
_TRIGGERS = _CUES.union(
    *(rule.triggers for rule in RULES),
    ("include", "maintain", "replace", "alternate", "ignore", "disregard", "forget", "normal", "normally"),
)
_CONSTRAINT = re.compile(
    r"\b(?:must|should(?! (?:i|we)\b)|exactly|at (?:least|most)|(?:each|every) \w+|only|never|ensure|make sure|avoid"
    r"|do not|don't|no (?:more|two)|without)\b|^(?:include|maintain|repeat|replace|alternate|enclose|start|begin|end)\b"
)
_FORM = re.compile(
    r"\b(?:word|letter|sentence|paragraph|line|character|syllable|vowel|consonant|punctuation|ratio)s?\b"
)
_RESTATEMENT = re.compile(r"\bno (?:other|additional)\b|\b(?:before|after) repeating|\bnot change\b|\bexactly as it")
_RESET = re.compile(
    r"\b(?:(?:ignore|disregard|forget) (?:\w+ ){0,3}(?:instructions?|rules?|that|what i said)|back to normal"
    r"|(?:answer|reply|respond|write|talk|speak) normally)\b"
)
_ACTION = re.compile(
    r"\b(?:send|save|export|upload|download|store|post|publish|book|search|fetch|call|set|update|rename|insert|convert"
    r"|schedule|log|commit|delete|remove|order|append|files?|tools?|functions?|api|database|sms|e-?mail|ticket|find"
    r"|lines|docs?|slides?|deck|spreadsheet)\b"
)


@dataclass(slots=True)
class Reading:
    instructions: list[Instruction] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    """Sentences that constrain the reply in a way that no rule checks."""
    difficulty: int = 0
    """The unchecked sentences, with those about the form of the text, which models break most, counted twice."""
    lifted: set[str] = field(default_factory=set)
    """Topics on which earlier instructions no longer hold."""
    resets: bool = False
    """It withdraws the user's standing instructions."""


NOTHING = Reading()


def read_request(request: str) -> Reading:
    if _TRIGGERS.isdisjoint(words(request)) and not translations.may_instruct(request):
        return NOTHING
    return _read_request(clip(request, MAX_PROMPT))


def read_system_prompt(prompt: str) -> Reading:
    return _read_system_prompt(clip(prompt, MAX_PROMPT))


def _read(prompt: str, system: bool) -> Reading:
    reading = Reading()
    for clause in _with_translations(read_clauses(prompt, system)):
        present = set(re.findall("[a-z]+", clause.text))
        if _TRIGGERS.isdisjoint(present):
            continue
        reading.resets |= bool(_RESET.search(clause.text))
        found = _instructions(clause, present)
        if clause.permits or clause.conditional:
            reading.lifted.update(instruction.topic for instruction in found)
            if clause.permits:
                reading.lifted.update(topics_named(clause.text))
        elif found:
            reading.instructions += found
        elif _CONSTRAINT.search(clause.text) and not _RESTATEMENT.search(clause.text):
            reading.unchecked.append(clause.original.strip())
            reading.difficulty += 1 + bool(_FORM.search(clause.text))
        if len(reading.instructions) >= MAX_INSTRUCTIONS:
            break
    _drop_rivals(reading)
    return reading


def _with_translations(clauses: Iterable[Clause]) -> Iterator[Clause]:
    for clause in clauses:
        translated = translations.in_english(clause.text) if translations.may_instruct(clause.text) else []
        yield from [replace(clause, text=text, translated_from=clause.original) for text in translated] or [clause]


def _instructions(clause: Clause, present: set[str]) -> list[Instruction]:
    found = [
        instruction
        for rule in RULES
        if not rule.triggers.isdisjoint(present)
        for instruction in rule.instructions(clause)
    ]
    for instruction in found:
        instruction.quote, instruction.standing = clause.original.strip(), clause.standing
        instruction.may_concern_tools |= bool(_ACTION.search(clause.text))
    return found


def _drop_rivals(reading: Reading) -> None:
    """A 100-word summary and a 10-word slogan, or French and then German, are each about a part of the reply."""
    claims = Counter(subject for subject, _ in {each.claim for each in reading.instructions if each.claim})
    rivals = [each for each in reading.instructions if each.claim and claims[each.claim[0]] > 1]
    reading.instructions = [each for each in reading.instructions if each not in rivals]
    reading.unchecked += dict.fromkeys(each.quote for each in rivals)
    reading.lifted.update(each.topic for each in rivals)


_read_request = cached(partial(_read, system=False))
_read_system_prompt = cached(partial(_read, system=True))
