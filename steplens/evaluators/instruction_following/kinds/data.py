"""Replies that a program will read: JSON, YAML, CSV, XML and tagged answers."""

import csv
import re
from collections.abc import Callable, Iterator
from typing import Any
from xml.parsers import expat

lazy import yaml

from steplens.evaluators.instruction_following.clauses import QUOTED, REPLY
from steplens.evaluators.instruction_following.passage import FENCE, Passage
from steplens.evaluators.instruction_following.quantities import NUMBER, read_number
from steplens.evaluators.instruction_following.rules import (
    TERMS,
    UNDECIDED,
    Found,
    Instruction,
    Miss,
    plain_rule,
    rule,
    unless,
)
from steplens.evaluators.text import MONTH
from steplens.schemas.errors import InvalidInput
from steplens.schemas.jsontext import loads

_MAX_YAML = 20_000
"""YAML is parsed in Python, so a longer reply is left unchecked."""
_QUALITY = r"(?:(?:an?|the|one|single|valid|strict|raw|pure|plain|proper|well-formed|only|following|this|structured) )*"
_FORMAT = r"(?P<format>json|yaml|csv|xml)\b(?! (?:files?|schemas?(?!:)|parser|librar|modul|tags?|lines|web))"
_ONLY = re.compile(
    r"\b(?:only|nothing (?:else|but)|entire|whole|strict(?:ly)?|raw|pure|no (?:other|extra|prose|text)|valid)\b"
)


def _json_problem(text: str) -> str:
    try:
        loads(text)
    except InvalidInput as error:
        return str(error)
    return ""


def _yaml_problem(text: str) -> str:
    try:
        node = yaml.compose(text, yaml.SafeLoader) if len(text) <= _MAX_YAML else None
    except yaml.YAMLError, RecursionError:
        return "not valid YAML"
    return "plain text, not YAML" if isinstance(node, yaml.ScalarNode) else ""


def _csv_problem(text: str) -> str:
    lines = [line[:10_000] for line in text.splitlines()[:1_000] if line.strip()]
    try:
        widths = [{len(row) for row in csv.reader(lines, delimiter=mark, skipinitialspace=True)} for mark in ",;\t"]
    except csv.Error:
        return "not valid CSV"
    one_column = all(len(line.split()) <= 3 for line in lines)
    return "" if one_column or any(len(each) == 1 and each != {1} for each in widths) else "not CSV with even rows"


def _xml_problem(text: str) -> str:
    # One made-up root allows sibling elements, and makes an entity declaration an error instead of an expansion.
    body = re.sub(r"\A<\?xml[^>]*>\s*(?:<!DOCTYPE[^>\[]*>)?", "", text).strip()
    try:
        expat.ParserCreate().Parse(f"<reply>{body}</reply>".encode(errors="replace"), True)
    except expat.ExpatError as error:
        return f"not well-formed XML: {error}"
    return "" if body.startswith("<") and body.endswith(">") else "not XML"


_PROBLEMS: dict[str, Callable[[str], str]] = {
    "json": _json_problem,
    "yaml": _yaml_problem,
    "csv": _csv_problem,
    "xml": _xml_problem,
}


def _embedded(reply: Passage) -> str:
    """The data in a reply that has prose around it."""
    if block := FENCE.search(reply.text):
        return block[2].strip()
    opening = re.search(r"[\[{<]", reply.text)
    end = max(map(reply.text.rfind, "]}>"))
    return reply.text[opening.start() : end + 1] if opening and end > opening.start() else reply.core.text


@rule(
    "json yaml csv xml",
    r"\b(?:responds?|reply|answer|output|returns?|format(?:ted)?|give|provide|present|wrap(?:ped)?|put|write"
    r"|express|print"
    rf"|produce|list|convert|{REPLY}|results?|everything|extract|summari[sz]e)\b"
    r"(?:[^.;]{0,120}? (?:in|as|with|using|into|to|be|is))?"
    rf"(?: me)? {_QUALITY}{_FORMAT}",
)
@rule(
    "json yaml csv xml",
    rf"^(?:(?:use|in|as) |(?:\w+ )?format: ?)?{_QUALITY}{_FORMAT}(?: format| output)?(?: only| please)?(?=[.,!:]|$)",
)
@rule("json yaml csv xml", rf"\b(?:use|using|in) {_QUALITY}{_FORMAT} (?:format|code block)(?<!^in json format)")
def _data_format(found: Found) -> Iterator[Instruction]:
    text, name = found.clause.text, found["format"]
    about_code = re.search(
        r"\b(?:function|script|program|code(?! ?(?:block|fence))|endpoint|api|how to|tool|arguments?)\b", text
    )
    if about_code or re.search(r"\b(?:not|never|no)\b|n't", found.match[0]) or found.after.startswith(" or "):
        return
    alone = bool(_ONLY.search(text))

    def check(reply: Passage) -> Miss | None:
        problem = _PROBLEMS[name](reply.unfenced)
        if not problem or (not alone and "```" in reply.text and not _PROBLEMS[name](_embedded(reply))):
            return None
        if _PROBLEMS[name](_embedded(reply)):
            return Miss(f"is {problem}", reply.text[:80])
        return Miss(f"has other text around its {name.upper()}", reply.text[:80], "sure" if alone else "doubtful")

    yield Instruction("wrong_format", "layout", check, claim=("data format", name))
    if name == "json":
        yield from _json_shape(found)


def _json_value(reply: Passage) -> Any:
    return next((loads(text) for text in (reply.unfenced, _embedded(reply)) if not _json_problem(text)), None)


def _json_shape(found: Found) -> Iterator[Instruction]:
    if shape := re.match(r" (object|array|list)\b(?! or)", found.after):
        kind = dict if shape[1] == "object" else list

        def check(reply: Passage) -> Miss | None:
            value = _json_value(reply)
            several = kind is dict and re.search(r"\b(?:each|every|per)\b", found.clause.text)
            return (
                UNDECIDED if value is None or several else unless(isinstance(value, kind), f"is not a JSON {shape[1]}")
            )

        yield Instruction("wrong_format", "layout", check)
    template = re.match(r"[^{}\n]{0,80}\s*(?:```\w*\s*)?\[?\s*(\{[^{}]*)", found.following)
    if template and not re.search(r"\b(?:optional|or|either)\b", found.clause.text):
        yield _has_keys(re.findall(r"[\"']([\w -]{1,50})[\"']\s*:", template[1]))


def _keys(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            yield from value
        pending += value.values() if isinstance(value, dict) else value[:100] if isinstance(value, list) else ()


def _has_keys(wanted: list[str]) -> Instruction:
    def check(reply: Passage) -> Miss | None:
        value = _json_value(reply)
        if not isinstance(value, dict | list) or value == [] or not wanted:
            return UNDECIDED
        present = {key.lower() for key in _keys(value)}
        missing = [key for key in wanted if key.lower() not in present]
        return unless(not missing, f"lacks the JSON key{'s' * (len(missing) > 1)} {', '.join(missing)}")

    return Instruction("wrong_format", "layout", check)


@rule(
    "keys key fields field properties",
    rf"\b(?:keys?|fields?|properties)(?: named| called| are| (?:must|should) be)?:? (?P<terms>{TERMS})",
)
@rule(
    "keys key fields field properties",
    rf"\b(?:with|has|have|containing|contains?) (?:an? |the )?(?P<terms>{TERMS}) (?:keys?|fields?)\b",
)
def _json_keys(found: Found) -> Iterator[Instruction]:
    several = len(found.terms()) > 1 and (
        not re.match(r" \w", found.after) or re.match(" (?:and|only|with)", found.after)
    )
    if (
        "json" in found.clause.with_preceding(200)
        and " or " not in found["terms"]
        and ('"' in found["terms"] or several)
    ):
        yield _has_keys(found.terms())


@rule(
    "in inside within between into with using",
    r"\b(?:in|inside|within|between|into|with|using)(?: the| an?| xml)* "
    rf"(?:<(?P<tag>[a-z_][\w-]{{0,40}})>|(?P<terms>{QUOTED})(?= tags?))",
)
def _tagged(found: Found) -> Iterator[Instruction]:
    tag = found["tag"] or "".join(found.terms()).strip("<>").partition(">")[0].lower()
    placing = re.search(
        r"\b(?:put|wrap|place|enclose|give|provide|write|return|output|answer|respond|reply)", found.before
    )
    given = re.search(r"\b(?:given|provided|is|are|found|text|document|question|call) $", found.before)
    if placing and not given and re.fullmatch(r"[\w-]+", tag) and not tag.startswith(("think", "tool")):

        def check(reply: Passage) -> Miss | None:
            text = reply.text.lower()
            return unless(f"<{tag}" in text and f"</{tag}>" in text, f"has no <{tag}>...</{tag}>", reply.text[-80:])

        yield Instruction("wrong_format", f"tag {tag}", check)


@rule("boxed", r"\b(?:in|within|inside|using|with) \$?\\boxed")
def _boxed(found: Found) -> Iterator[Instruction]:
    yield Instruction(
        "wrong_format", "boxed", lambda reply: unless("\\boxed{" in reply.text, "has no \\boxed{} answer")
    )


@plain_rule("yyyy iso", r"\bdates?\b.{0,40}\b(?:yyyy-mm-dd|iso[ -]?8601)", "wrong_format")
def _iso_dates(reply: Passage) -> Miss | None:
    day = r"\d\d?(?:st|nd|rd|th)?"
    others = re.findall(rf"\b(?:\d\d?/\d\d?/|{MONTH} {day},? |{day} {MONTH},? )\d{{4}}\b", reply.prose)
    return Miss("has a date that is not written YYYY-MM-DD", others[0], "doubtful") if others else None


@rule("decimal decimals", rf"\bto (?P<places>{NUMBER}) decimal(?: place)?s?\b")
def _decimal_places(found: Found) -> Iterator[Instruction]:
    places = read_number(found["places"])

    def check(reply: Passage) -> Miss | None:
        decimals = re.findall(r"\d\.(\d+)", reply.prose)
        if not decimals:
            return UNDECIDED
        return unless(
            min(map(len, decimals)) <= places, f"has no number rounded to {places} decimal places", decimals[-1]
        )

    yield Instruction("wrong_format", "decimals", check)
