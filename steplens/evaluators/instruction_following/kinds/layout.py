"""Titles, sections, separators, wrappers, templates and plain text."""

import re
from collections.abc import Iterator

from steplens.evaluators.instruction_following.clauses import QUOTED, REPLY
from steplens.evaluators.instruction_following.kinds.countables import BY_NAME
from steplens.evaluators.instruction_following.kinds.counts import count_check
from steplens.evaluators.instruction_following.passage import Passage, indent, plain
from steplens.evaluators.instruction_following.quantities import NUMBER, QUANTITY, Bounds, read_bounds, read_number
from steplens.evaluators.instruction_following.rules import (
    QUOTED_TERMS,
    TERMS,
    UNDECIDED,
    Found,
    Instruction,
    Miss,
    first_of,
    plain_rule,
    rule,
    unless,
)
from steplens.evaluators.instruction_following.scopes import PART, PARTS, Scope

_WRAPPERS = {
    "double quot": ('"“', '"”'),
    "single quot": ("'‘", "'’"),
    "quot": ("\"“'", "\"”'"),
    "square bracket": ("[", "]"),
    "bracket": ("[(", "])"),
    "parenthes": ("(", ")"),
    "curly br": ("{", "}"),
    "triple backtick": ("`", "`"),
    "asterisk": ("*", "*"),
}
_LINES_OF_FORM = {"haiku": 3, "limerick": 5, "sonnet": 14, "couplet": 2, "quatrain": 4}


@plain_rule(
    "title",
    r"\btitle\b.{0,80}(?:<<|double angu?l\w+ brackets)|<<.{0,30}title|angu?l\w+ brackets.{0,40}title",
    "wrong_format",
)
def _bracketed_title(reply: Passage) -> Miss | None:
    return unless(re.search(r"<<[^\n<>]{1,300}>>", reply.text), "has no title in <<double angle brackets>>")


@plain_rule(
    "title headline",
    r"\b(?:include|add|have|contain|with|give it) an? (?:\w+ )?(?:title|headline)\b(?![ -]case)",
    "wrong_format",
)
def _title(reply: Passage) -> Miss | None:
    titled = any(len(line) < 120 and not line.endswith(".") for line in reply.lines[:3]) and len(reply.lines) > 1
    return unless(
        titled or re.search(r"(?i)<<|title|headline|^#", reply.text), "has no title", reply.text[:80], "doubtful"
    )


@rule(
    "wrap wrapped enclose enclosed put surround surrounded inside",
    rf"\b(?:(?:wrap|enclose|put|surround) (?:(?:each|every) (?P<part>word|sentence|line)|it|everything|(?:\w+ ){{1,2}}?"
    rf"(?:{REPLY}|thing|text)|(?:your|the) (?:entire|whole) \w+)(?: in your {REPLY})?"
    rf"|(?:{REPLY}|(?:entire|whole) \w+) (?:\w+ ){{1,3}}(?:wrapped|enclosed|surrounded)) (?:with|in|inside|within|by) "
    rf"(?P<wrapper>{'|'.join(_WRAPPERS)})",
)
@rule(
    "inside within",
    rf"\b(?:entire|whole) {REPLY} (?:should|must) be (?:inside|within) (?P<wrapper>{'|'.join(_WRAPPERS)})",
)
@rule("around", rf"\b(?P<wrapper>{'|'.join(_WRAPPERS)})[\w ]{{1,14}} around (?:your|the) (?:entire |whole )?{REPLY}")
def _wrapped(found: Found) -> Iterator[Instruction]:
    openers, closers = _WRAPPERS[found["wrapper"]]

    def check(reply: Passage) -> Miss | None:
        text = reply.text.rstrip(".,!?") if found["part"] else reply.text
        wrapped = len(text) > 1 and text[0] in openers and text[-1] in closers
        return unless(wrapped, f"is not wrapped in {openers[0]} and {closers[0]}", text[:80])

    if not re.search(r"final answer|it with asterisk", found.match[0]):
        yield Instruction("wrong_format", "wrapper", Scope(found["part"]).apply(check))


@rule(
    "separate separated separating separator divider divide divided delimited",
    rf"\b(?:separat|divid|delimit)\w+\b.{{0,90}}?(?:(?P<mark>([*=~#_|+-])\2{{2,}})|(?:by|with) (?P<terms>{QUOTED})"
    rf"|(?P<stars>{NUMBER}) asterisks?\b(?!.*\*\*\*))|(?P<first>([*=~#-])\6{{2,}}) (?:as|to) (?:\w+ ){{0,2}}"
    r"(?:separat|divid)",
)
def _separator(found: Found) -> Iterator[Instruction]:
    mark = found["mark"] or found["first"] or ("*" * min(read_number(found["stars"]), 50) if found["stars"] else "")
    mark = mark or "".join(found.terms())
    if not mark or "\\" in mark:
        return
    stated = re.findall(
        rf"({QUANTITY}) (?:different |distinct |separate )?(?:paragraph|part|section|stanza|response"
        r"|answer|version)s\b",
        found.clause.with_preceding(300),
    )

    def parts(reply: Passage) -> list[str]:
        return [part for part in reply.text.split(mark) if part.strip(' \n"')]

    def check(reply: Passage) -> Miss | None:
        if mark not in reply.text:
            return Miss(f"does not use the separator {mark}")
        return count_check("separated part", [parts], read_bounds(stated[-1]))(reply) if stated else None

    yield Instruction("wrong_format", "separator", check)


@plain_rule("separated", r"\b(?:comma[ -]separated (?:list|values)|separated by commas)\b", "wrong_format", "layout")
def _comma_separated(reply: Passage) -> Miss | None:
    return unless("," in reply.text or len(reply.lines) == 1, "is not separated by commas", reply.text[:80])


@rule(
    "section sections paragraph part chapter day",
    r'(?:\bwith|\bas|\bby|\blike) "?(?P<label>(?:section|part|chapter|day|paragraph) (?:x|1)\b|§{5,12}(?="))',
)
def _labelled_sections(found: Found) -> Iterator[Instruction]:
    label = re.fullmatch(r"(\w+) [X1]", found.verbatim("label"), re.I)
    if label and re.search(r"\b(?:mark|not|label|start|begin)", found.before):
        stated = re.search(rf"({NUMBER})[ -](?:sections?|{label[1].lower()}s?)\b", found.clause.with_preceding(300))
        pattern = rf"(?i)\b{label[1]} ?\d+"
        bounds = Bounds(read_number(stated[1]) if stated else 1)
        check = count_check(f'"{label[1]}" label', [lambda reply: re.findall(pattern, reply.text)], bounds)
        yield Instruction("wrong_format", "sections", check)


def _has_labels(labels: list[str], noun: str) -> Instruction:
    def check(reply: Passage) -> Miss | None:
        text = plain(reply.text)
        missing = [label for label in labels if plain(label) not in text]
        return unless(not missing, f"lacks the {noun}{'s' * (len(missing) > 1)} {', '.join(missing)}")

    return Instruction("wrong_format", noun, check)


@rule(
    "sections section headings heading headers columns",
    r"\b(?P<noun>section|heading|header|column)(?:s?(?: titled| called| named| labell?ed| for)?:? "
    rf"(?P<terms>{QUOTED_TERMS})"
    rf"|s(?: titled| called| named|:) (?P<bare>{TERMS})(?=[.;]|$))",
)
def _named_sections(found: Found) -> Iterator[Instruction]:
    if re.search(r"\b(?:with|include|have|use|contain|add|into|under)\b", found.before):
        labels = found.terms("terms" if found["terms"] else "bare")
        if " or " not in found.match[0] and not any(re.search(r"\b[XN]\b", label) for label in labels):
            yield _has_labels(labels, found["noun"])


@rule(
    "format template structure form",
    r"\b(?:this|following|exact) (?:\w+ )?(?:format|template|structure|form)(?: exactly)?(?=:)",
)
def _template(found: Found) -> Iterator[Instruction]:
    """A template such as "Verdict: <yes or no>" asks for its labels."""
    block = re.split(r"\n\s*\n", found.following.lstrip(": \r\n"))[0]
    labels = re.findall(r"(?:^|(?<=[\]>}] ))[*#\" ]{0,4}([A-Z][A-Za-z ]{1,30}):\** ?[\[<{.]", block, re.M)
    if labels and not {"Action", "Thought", "Observation"} & set(labels):
        yield _has_labels(labels, "label")


@plain_rule(
    "plain plaintext",
    r"(?:\b(?:in|as|use|using|only|be|with|output|return) |^)(?:only )?plain[ -]?text\b",
    "wrong_format",
    "layout",
)
def _plain_text(reply: Passage) -> Miss | None:
    return first_of(BY_NAME["markdown"].readings[0](reply), "uses Markdown, not plain text")


@plain_rule("prose", r"\b(?:in|as|use) (?:plain |flowing |continuous )?prose\b", "wrong_format", "layout")
def _prose(reply: Passage) -> Miss | None:
    return first_of(reply.items[1:], "has a list, not prose")


@plain_rule(
    "code sql query",
    r"\b(?:(?:only|just) (?:(?:output|return|give|write|provide)(?: me)? )?the (?:\w+ )?(?:code|sql|query)\b"
    r"(?! (?:that|you|to)\b)|\b(?:code|sql) only)",
    "wrong_format",
    "layout",
)
def _only_code(reply: Passage) -> Miss | None:
    around = reply.prose.strip() if "```" in reply.text else ""
    return unless(len(around.split()) < 4, "has prose around the code", around[:80])


@rule(
    "own separate new per",
    r"\b(?:each|every) (?P<part>word|sentence) (?:\w+ ){0,3}on (?:its own|an? (?:new|separate)) line",
)
def _one_to_a_line(found: Found) -> Iterator[Instruction]:
    part = found["part"]
    check = count_check(part, [PARTS[part]], Bounds(high=1))
    yield Instruction("wrong_format", "layout", Scope("line").apply(check))


@plain_rule("sub nested subbullets", r"\b(?:sub-?bullets?|nested (?:bullet|list))", "wrong_format", "nesting")
def _nested_list(reply: Passage) -> Miss | None:
    items = reply.bullets + reply.numbered
    nested = len(set(map(indent, items))) > 1 or len({item.lstrip()[0] for item in reply.bullets}) > 1
    return unless(nested, "has no nested list")


@plain_rule(
    "alphabetical alphabetically", r"\b(?:in alphabetical order|alphabetically)\b(?! by)", "wrong_order", "order"
)
def _alphabetical(reply: Passage) -> Miss | None:
    entries = reply.items or (
        reply.core.lines if len(reply.core.lines) > 2 else reply.text.rpartition(":")[2].split(",")
    )
    names = [re.sub("^(?:and|the|an?) ", "", plain(Passage(entry).unmarked)) for entry in entries]
    if len(names) < 3 or not reply.text.isascii():
        return UNDECIDED
    initials = [name[:1] for name in names]
    return unless(
        initials == sorted(initials), "is not in alphabetical order", "", "sure" if reply.items else "doubtful"
    )


@rule(
    " ".join(_LINES_OF_FORM), rf"\b(?:write|compose|create|give me) an? (?:\w+ )?(?P<form>{'|'.join(_LINES_OF_FORM)})\b"
)
def _verse_form(found: Found) -> Iterator[Instruction]:
    def check(reply: Passage) -> Miss | None:
        lines = _LINES_OF_FORM[found["form"]]
        enough = len(reply.lines) >= lines or reply.text.count("/") >= lines - 1
        return unless(enough, f"has fewer than the {lines} lines of a {found['form']}", "", "doubtful")

    yield Instruction("wrong_format", "layout", check)


@rule("number numbered", rf"\bnumber (?:each|every|the|your) (?:{PART}|step|answer|option)s?\b")
def _numbered(found: Found) -> Iterator[Instruction]:
    if not re.search(r"\b(?:the|a|phone) $", found.before):
        yield Instruction("wrong_format", "layout", lambda reply: unless(reply.numbered, "has no numbered items"))
