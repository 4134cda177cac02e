"""Words, phrases and letters that the reply must have, must not have, or must have so many times."""

import re
from collections.abc import Iterator

from steplens.evaluators.instruction_following.clauses import QUOTED, REPLY
from steplens.evaluators.instruction_following.kinds.counts import stated_bounds
from steplens.evaluators.instruction_following.passage import Passage
from steplens.evaluators.instruction_following.quantities import NONE, ORDINAL, QUANTITY, SOME, TIMES, Bounds
from steplens.evaluators.instruction_following.rules import (
    QUOTED_TERMS,
    TERMS,
    Check,
    Found,
    Instruction,
    Miss,
    negatable_rule,
    unless,
)
from steplens.evaluators.instruction_following.scopes import NAMED_PIECE, scoped

_NOUN = (
    r"(?:key ?words?|words?|phrases?|terms?|strings?|expressions?|hashtags?|disclaimer|"
    r"(?:name|sentence|text|line|code word)(?= \"))"
)
_NOUNS = """keyword keywords word words phrase phrases term terms string strings expression expressions hashtag hashtags
disclaimer name sentence text line"""
_USE = (
    r"\b(?:us(?:e|es|ing|e of)|includ(?:e|es|ing)|contain(?:s|ing)?|mention(?:s|ing| of)?|reveal|say(?:ing)?|ha(?:ve|s)"
    r"|incorporat(?:e|ing)|avoid(?:ing)?|without|exclud(?:e|ing)|omit|add|repeat|with|work in|no|forbidden"
    r"|banned|required)"
)
_USES = "use uses using include includes including contain contains containing mention mentions mentioning say saying"
_WHICH = r"(?:(?P<any>(?:at least )?one|either) of |(?:any|all|each|both|none) of |both )?"
_THE = (
    r"(?:(?:the|these|those|this|any|following|exact|specific|forbidden|negative|filler|vague|two|three|four|five) )*"
)
_WHERE = rf"(?: (?:anywhere )?(?:in|throughout) (?:your|the) (?!{ORDINAL}|{NAMED_PIECE}\b)(?:entire |whole )?\w+)?"
_MODAL = (
    r"(?P<modal>(?:should|must|can|may|shall|does|do|needs? to|ha(?:s|ve) to|is|are)(?: ?not|n't|'t| never)? |never )?"
)
_APPEAR = (
    r"(?:appears?|occurs?|shows? up|(?:be )?(?:used|included|mentioned|present|repeated|allowed|avoided)|be in"
    r"|in (?=your))"
)
_LETTER = rf"(?:{QUOTED}|[a-z]\b|[^\w\s])"
_LETTERS = rf"(?P<terms>{_LETTER}(?:(?:,? (?:and|or) |, ){_LETTER})*)"


def occurrences(term: str, text: str) -> list[str]:
    """Whole-word matches, in any case and with any kind of apostrophe or spacing."""
    pattern = r"\s+".join(re.sub("['’]", "['’]", re.escape(part)) for part in term.split())
    opens, closes = (r"(?<![^\W_])", r"(?![^\W_])") if term.isascii() else ("", "")
    return re.findall(
        (opens if term[0].isalnum() else "") + pattern + (closes if term[-1].isalnum() else ""), text, re.I
    )


def _frequency(term: str, bounds: Bounds, letter: bool = False) -> Check:
    def check(reply: Passage) -> Miss | None:
        anywhere = reply.text.lower().count(term.lower())
        count = anywhere if letter else len(occurrences(term, reply.text))
        # "Robbers" is a use of "robber" for one who wants the word, but "art" is not used in "start".
        if count in bounds or (count < bounds.low and anywhere in bounds):
            return None
        if count == 0:
            return Miss(f'does not contain "{term}"')
        return Miss(f'has "{term}" {count} time{"s" * (count > 1)}, where the instruction allows {bounds}', term)

    return check


def _demands(found: Found, terms: list[str], letter: bool = False) -> Iterator[Instruction]:
    banned = found.negated or re.search(
        r"not|n't|'t|never|^(?:avoid|without|exclud|omit|no\b|forbidden|banned)|avoided", found["verb"] + found["modal"]
    )
    bounds: Bounds | None = NONE if banned or "none of" in found.match[0] else SOME
    if found["times"]:
        bounds = stated_bounds(found, found["times"])
        if bounds and banned and not found.negated:
            bounds = bounds.negated()
        if bounds and bounds.approximate and bounds.low == bounds.high:
            bounds = Bounds(bounds.low) if found["verb"] != "repeat" else Bounds(bounds.low, bounds.low + 1)
    terms = [term if len(term) < 3 else term.rstrip(".") or term for term in terms]
    if bounds is None or not terms:
        return
    fault = "forbidden_content" if bounds.low == 0 else "missing_content"
    if bounds.low and (found["any"] or " or " in found["terms"]):
        problem = f"contains none of {', '.join(terms)}"
        checks = [_frequency(term, bounds, letter) for term in terms]
        yield from scoped(
            found, fault, problem, lambda reply: unless(any(not check(reply) for check in checks), problem)
        )
        return
    for term in terms:
        yield from scoped(found, fault, f"term {term.lower()}", _frequency(term, bounds, letter))


@negatable_rule(
    _NOUNS,
    rf"(?P<verb>{_USE}) {_WHICH}(?P<the>{_THE}){_NOUN}(?: like| such as|{_WHERE}:)? (?P<terms>{TERMS}){_WHERE},?"
    rf"(?: for)?(?: (?P<times>{TIMES})(?: each(?=[.,;]|$))?)?",
)
def _named_words(found: Found) -> Iterator[Instruction]:
    quoted = '"' in found["terms"]
    if not quoted and not (found["the"] or "keyword" in found.match[0] or ":" in found.match[0]):
        return
    if not quoted and re.match(r"(?:count|limit|length|order|choice|you|i|with|is|are|below|above|\d)", found["terms"]):
        return
    if found["verb"] in ("with", "add", "use") and re.search(r"(?:name|sentence|text|line) \"", found.match[0]):
        return
    if found["verb"] == "with" and re.search(
        r"\b(?:start|begin|end|finish|replac|rhym|clos|open|conclud)", found.before
    ):
        return
    if re.search(" (?:like|such as) ", found.match[0]) and not (
        found.negated or found["verb"].startswith(("avoid", "no"))
    ):
        return
    if not re.match(r" (?:as the|to (?:start|begin|end|separate))", found.after):
        yield from _demands(found, found.terms())


@negatable_rule(
    f"{_USES} avoid without",
    rf"(?P<verb>\b(?:us(?:e|ing)|includ(?:e|es|ing)|contains?|mention(?:s|ing)?|say(?:ing)?|avoid|without)) {_WHICH}"
    rf"(?P<terms>{QUOTED_TERMS}){_WHERE}(?: (?P<times>{TIMES}))?(?=$|[.,;!)]| (?:and|or|in|at|anywhere|-|somewhere)\b)",
)
def _quoted_words(found: Found) -> Iterator[Instruction]:
    is_choice = found["verb"].startswith("say") and not found.negated and len(found.terms()) > 1
    is_identifier = re.search(r"[_\d`]", found.verbatim("terms")) and found["verb"].startswith("us")
    is_elsewhere = found["verb"] == "say" and not found.negated and re.search(r"\b(?:make|should|to)\b", found.before)
    if not (is_choice or is_identifier or is_elsewhere) and not re.search(
        r"\b(?:how (?:to|do)|that|which|they|i|we|by|and) $", found.before
    ):
        yield from _demands(found, found.terms())


@negatable_rule(
    f"{_NOUNS} appear appears",
    rf"(?:\b{_NOUN} (?P<terms>{TERMS})|(?<!\w )(?P<quoted>{QUOTED_TERMS})) (?=\w){_MODAL}(?P<verb>{_APPEAR})"
    rf"{_WHERE}(?: for)?(?: (?P<times>{TIMES}))?",
)
def _words_that_appear(found: Found) -> Iterator[Instruction]:
    if found["modal"] not in ("can ", "may ") or found["times"]:
        yield from _demands(found, found.terms("terms" if found["terms"] else "quoted"))


@negatable_rule(_NOUNS, rf"(?P<verb>{_USE}) (?:exactly )?{_WHICH}{_THE}{_NOUN}{_WHERE}:$")
def _listed_words(found: Found) -> Iterator[Instruction]:
    yield from _demands(found, [term for line in found.listed() for term in line.split(", ") if term])


@negatable_rule(
    "letter letters character symbol",
    rf"(?P<verb>{_USE}) (?:any |the )*(?:words? (?:with|containing|that contains?) the )?(?:letters?|character|symbol) "
    rf"{_LETTERS}(?!\w| \w+ (?:to|for)\b){_WHERE}(?: (?P<times>{TIMES}))?",
)
@negatable_rule("letter letters", rf"\bletters? {_LETTERS} {_MODAL}(?P<verb>{_APPEAR}){_WHERE}(?: (?P<times>{TIMES}))?")
@negatable_rule("occurrences instances", rf"(?P<times>{QUANTITY}) (?:occurrences|instances) of the letter {_LETTERS}")
@negatable_rule(
    "letter", rf"\b(?:use|include|contain|have) (?P<times>{QUANTITY}) letter (?P<terms>{QUOTED}|[a-z](?='s\b))"
)
def _letters(found: Found) -> Iterator[Instruction]:
    if found["verb"] != "with" and found["terms"] not in (".", ",", ":", "(", "-"):
        yield from _demands(found, [term for term in found.terms() if len(term) == 1], letter=True)


@negatable_rule(
    "occurrences instances", rf"(?P<times>{QUANTITY}) (?:occurrences|instances) of (?:the {_NOUN} )?(?P<terms>{QUOTED})"
)
def _occurrences_of(found: Found) -> Iterator[Instruction]:
    yield from _demands(found, found.terms())


@negatable_rule(
    "times once twice", rf"(?:, | and )(?:the )?{_NOUN} (?P<terms>{TERMS}) (?P<times>{TIMES})(?: in your {REPLY})?"
)
def _further_words(found: Found) -> Iterator[Instruction]:
    """The later members of "use the word sun once, the word moon twice and..."."""
    yield from _demands(found, found.terms())


@negatable_rule(
    "mention mentioning",
    r"\bmention(?:ing)? (?:[\w ]{1,30}? (?:such as|like|including) )?(?P<terms>[\w-]+(?:(?:,? or |, )[\w-]+){0,9})"
    r"(?=[.;!]|$| in your| at all)",
)
def _named_things(found: Found) -> Iterator[Instruction]:
    """Only a proper name is a literal word: "do not mention prices" is about a subject."""
    if found.negated and not found.clause.original.isupper():
        yield from _demands(found, [term for term in found.terms() if term[0].isupper()])
