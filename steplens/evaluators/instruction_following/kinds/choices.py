"""Replies that must be one of a few answers, or one bare value."""

import re
from collections.abc import Iterator

from steplens.evaluators.instruction_following.clauses import QUOTED, REPLY
from steplens.evaluators.instruction_following.passage import Passage, plain
from steplens.evaluators.instruction_following.rules import TERMS, Found, Instruction, Miss, plain_rule, rule, unless

_ANSWER = rf"\b(?:answer|reply|respond|say|output|return|{REPLY} (?:must|should) be)"
_ANSWERS = "answer reply respond say output return response"
_ONLY = r"(?: (?:with|using|only|just|either|exactly|strictly|simply|a simple|an?|the words?|one word:?|me|by))*"
_ALONE = re.compile(r"\b(?:only|just|nothing else|one word|single word|(?:no|any|without) (?:other|explanation))")
_AND_MORE = re.compile(r"\b(?:then|followed by|and (?:explain|give|why|provide|justify)|first|start|begin|contain)")
_OPTION = rf"(?:{QUOTED}|[\w-]+)"


def _one_of(found: Found, options: list[str]) -> Iterator[Instruction]:
    options = [option for option in options if plain(option)]
    if not options or any(re.search(r"[\[{<].+[\]}>]", option) for option in options):
        return
    context = found.clause.text + found.following[:120].lower()
    alone = _ALONE.search(context) and not _AND_MORE.search(found.clause.text)

    def check(reply: Passage) -> Miss | None:
        text = plain(reply.text)
        if not any(f" {plain(option)} " in f" {text} " for option in options):
            return Miss(f"gives none of the allowed answers ({', '.join(options)})", reply.text[:80])
        bare = text in map(plain, options)
        return unless(bare or not alone, "says more than the bare answer asked for", reply.text[:80])

    yield Instruction("invalid_choice", "choice", check, claim=("choice", tuple(options)))


@rule(
    _ANSWERS,
    rf"{_ANSWER}{_ONLY}:? (?P<terms>{QUOTED}(?:(?:, ?| ){QUOTED})*(?:,? or {QUOTED})+|(?:yes|true)"
    r"(?:/|,? or |, )(?:no|false)"
    r"(?:(?:/|,? or )\w+)?|[a-e](?:, [a-e])+,? or [a-e])(?![\w-]| questions?)",
)
@rule(
    "classify label categorize categorise",
    r"\b(?:classify|label|categori[sz]e)\b[^.:]{0,80}? as(?: either)? "
    rf"(?P<terms>{_OPTION}(?:, {_OPTION})*,? or {_OPTION})(?=[.:,;]|$)",
)
@rule("yes true", r"^(just |only )?(?P<terms>yes(?:/| or )no|true(?:/| or )false)(?(1)\b|(?: only| please))")
def _alternatives(found: Found) -> Iterator[Instruction]:
    yield from _one_of(found, found.terms())


@rule(
    "one choose pick select",
    rf"(?:{_ANSWER}{_ONLY} one of|\b(?:choose|pick|select)(?: only| exactly)?(?: one)? (?:from|of|between))"
    rf"(?: (?:the|these|following|exact))*(?: (?:options|labels|words|choices|categories|answers|phrases|values))?"
    rf"(?::$|:? \(?(?P<terms>{TERMS})(?=[.;)]|$))",
)
def _from_a_list(found: Found) -> Iterator[Instruction]:
    options = found.terms() if found["terms"] else found.listed()
    lettered = any(re.match(r"\(?[A-Za-z][.)] ", option) for option in options)
    if len(options) > 1 and not lettered:
        yield from _one_of(found, options)


@rule(
    _ANSWERS,
    rf"{_ANSWER}(?: with)? (?:only|just|exactly)(?: with)?(?: the (?:word|phrase))?:? (?P<terms>{QUOTED})"
    r"(?=[.!]|$| and nothing)",
)
def _fixed_answer(found: Found) -> Iterator[Instruction]:
    yield from _one_of(found, found.terms())


def _bare(noun: str) -> str:
    return (
        rf"{_ANSWER}(?: with| me)? (?:only|just)(?: with)? (?:an?|the|one)(?: single| final)? {noun}"
        r"(?=[.,;!]|$| and nothing)"
        rf"|{_ANSWER} with (?:an?|the)(?: single)? {noun} (?:only|and nothing else)|^(?:just|only) the {noun}"
        r"(?=[.,!]|$| please)"
    )


@plain_rule("number integer digit", _bare("(?:number|integer|digit|numeric answer)"), "wrong_format", "choice")
def _only_a_number(reply: Passage) -> Miss | None:
    bare = re.search(r"\d", reply.text) and len(reply.words) <= 1
    return unless(bare, "is not a bare number", reply.text[:80])


@plain_rule("letter", _bare("(?:option )?letter(?: of the \\w+ \\w+)?"), "wrong_format", "choice")
def _only_a_letter(reply: Passage) -> Miss | None:
    return unless(len(plain(reply.text[:200])) == 1, "is not a bare letter", reply.text[:80])
