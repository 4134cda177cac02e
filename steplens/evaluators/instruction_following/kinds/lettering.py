"""Upper and lower case, and the characters allowed."""

import re
from collections.abc import Callable, Iterator

from steplens.evaluators.instruction_following.passage import Passage
from steplens.evaluators.instruction_following.rules import (
    NEGATION,
    Found,
    Instruction,
    Miss,
    first_of,
    plain_rule,
    rule,
    unless,
)
from steplens.evaluators.instruction_following.scopes import scoped
from steplens.evaluators.text import STOP_WORDS

_UPPER = r"(?:upper[ -]?case[d]?|capital letters?|capitals|caps|block letters)"
_LOWER = r"(?:lower[ -]?case[d]?|small letters)"
_TRIGGERS = (
    "uppercase upper uppercased capital capitals caps block lowercase lower lowercased small capitalized capitalization"
)
_SOME_WORDS = re.compile(
    r"(?<!every )(?<!each )(?<!all )(?<!all the )\b(?:words?|phrases?|names?|titles?|headings?|headers?|keys?|terms?"
    r"|first letter"
    r"|acronyms?|codes?|password|some)\b(?! (?:in|of) your)"
)


def _words_where(wrong: Callable[[str], bool], problem: str) -> Callable[[Passage], Miss | None]:
    def check(reply: Passage) -> Miss | None:
        return first_of((word for word in reply.prose.split() if wrong(word) and "://" not in word), problem)

    return check


_all_lower = _words_where(lambda word: word != word.lower(), "has capital letters")
_all_upper = _words_where(lambda word: word != word.upper(), "has lower-case letters")


def _about_some_words(found: Found) -> bool:
    own_part = re.split(r",| and ", found.before)[-1]
    return bool(
        _SOME_WORDS.search(own_part)
        or re.match(r"(?: letters)? (?:words?|for|to (?:emph|stress|high)|and (?:upper|lower))", found.after)
    )


@rule(
    _TRIGGERS,
    r"(?:\b(?:in|use|using|with|be|are|is|only|all|entirely|to|into|have|it|everything)|^)"
    r"(?: ?(?:all|only|english|entirely|full))*"
    rf"[ -]?\b(?:(?P<upper>{_UPPER}|(?<=all )capitalized|(?<=letters should be )capitalized|"
    rf"(?<=all )capital)|{_LOWER})\b",
)
def _in_one_case(found: Found) -> Iterator[Instruction]:
    denied = re.match(r"(?: letters)? (?:are|is) (?:not|forbidden|prohibited)", found.after)
    if (
        not denied
        and not _about_some_words(found)
        and not re.search(r"\b(?:function|script|program|method)\b", found.before)
    ):
        bare_plural = re.search("capitals$", found.match[0]) and not re.search(r"\b(?:in|only)\b", found.match[0])
        if not bare_plural and not found.after.startswith(" of"):
            yield from scoped(found, "wrong_case", "case", _all_upper if found["upper"] else _all_lower)


@rule(
    f"{_TRIGGERS} capitalize capitalise",
    rf"{NEGATION} (?:(?:ever|use|using|contain|include|have|a single|any|be) )*"
    r"(?:(?P<upper>(?:upper[ -]?case|capital) (?:letters?|char\w+)"
    rf"|capitals|capitali[sz](?:ation|e any\w*)|uppercase(?=[.,]|$))|{_LOWER}(?: letters?|(?=[.,]|$)))",
)
def _without_one_case(found: Found) -> Iterator[Instruction]:
    if not re.match(r" (?:for|to|at the|of|errors?|mistakes?)\b", found.after):
        yield from scoped(found, "wrong_case", "case", _all_lower if found["upper"] else _all_upper)


@plain_rule("caps", rf"{NEGATION} (?:(?:use|using|write|writing|type|in) )*all[ -]caps", "wrong_case", "case")
def _no_shouting(reply: Passage) -> Miss | None:
    return first_of(re.findall(r"\b[A-Z]{3,20}(?: [A-Z]{2,20}){2}", reply.prose), "has text in capitals")


@rule("title capitalize capitalise", r"\btitle[ -]case\b|\bcapitali[sz]e (?:the first letter of )?(?:each|every) word")
def _title_case(found: Found) -> Iterator[Instruction]:
    exempt = STOP_WORDS if "title" in found.match[0] else frozenset()
    check = _words_where(lambda word: word[0].islower() and word not in exempt, "has a word without a capital")
    if not _about_some_words(found):
        yield Instruction("wrong_case", "case", check)


@plain_rule("ascii", r"\b(?:only (?:use )?ascii|ascii(?: characters)?[ -]only|no non-ascii)\b", "forbidden_content")
def _ascii_only(reply: Passage) -> Miss | None:
    return unless(
        reply.text.isascii(), "has characters outside ASCII", "".join(re.findall(r"[^\0-\x7f]", reply.text)[:1])
    )
