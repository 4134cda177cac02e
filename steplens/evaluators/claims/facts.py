"""Finds ids, figures, names and answers in a reply that nothing in the session supports."""

import re

from steplens.evaluators.claims.figures import figures_of
from steplens.evaluators.claims.record import Record
from steplens.evaluators.claims.reply import short_answer
from steplens.evaluators.findings import Finding
from steplens.evaluators.text import (
    CALENDAR_WORDS,
    STOP_WORDS,
    content_words,
    has_digit,
    looks_english,
    quote,
    stem,
    stems,
    word_set,
    words,
)
from steplens.evaluators.tool_names import effect_of, subject_of
from steplens.schemas.session import Interaction

_BRIEF = 50
"""In a reply of up to this many words, each claim is likely to be the point."""
_IDENTIFIER = re.compile(
    r"(?<![\w/=.%-])(?:#\w{0,6}\d{4,30}|[A-Z]{2,8}[-_]?\d{4,30}|[A-Z]{1,8}-\d{4,30}|(?=\d{0,20}[A-Z]{1,20}\d{1,20}[A-Z])[A-Z\d]{6,40})\b"
)
_STANDARD = re.compile(r"(?:ISO|RFC|IEC|IEEE|CVE|PEP|SHA|RSA|FY|UTC|GMT)(?![A-Z])")
_NAME = re.compile(
    r"(?<=[a-z,] )[A-Z][a-z]{2,30}(?: [A-Z][a-z]{2,30}){0,4}\b(?! ?[(:*])"
    r"|\A(?!The|Your|Our)[A-Z][a-z]{2,30} [A-Z][a-z]{2,30}(?= (?:[a-z]{1,20}(?:s|ed))\b)"
)
_EXAMPLE = re.compile(r"\b(?:e\.g\.|for example|for instance|such as|like|suppose|assuming|typically|usually)", re.I)
_YEAR = re.compile(r"1[5-9]\d\d|20\d\d")
_YES_OR_NO = re.compile(r"(?:yes|no)\b", re.I)
_SERIAL = re.compile(r"\d{5,}(?!00)\d\d")
_COMMON = STOP_WORDS | CALENDAR_WORDS | word_set("yes true false none neither done")
_SOURCES = "no tool result, user message or prompt"


def check_facts(reply: Interaction, text: str, record: Record) -> list[Finding | None]:
    """A reply that owes nothing to tools rests on the model's knowledge, which the session cannot confirm or refute."""
    has_figures = has_digit(text)
    if (text.islower() and not has_figures and not short_answer(text)) or not record.is_complete():
        return []
    found = [_answer(text, record), _names(text, record)] if record.turn_calls else []
    if has_figures:
        skipped_a_tool = not record.turn_calls and _could_look_up(reply)
        if record.has_results or skipped_a_tool:
            found += [_identifiers(text, record), _figures(text, record, skipped_a_tool)]
    return found


def _could_look_up(reply: Interaction) -> bool:
    asked = stems(reply.input)
    return any(
        effect_of(tool.name) != "write" and not asked.isdisjoint(subject_of(tool.name) | stems(tool.description[:100]))
        for tool in reply.tools
    )


def _identifiers(text: str, record: Record) -> Finding | None:
    stated = [identifier for identifier in _IDENTIFIER.findall(text) if not _STANDARD.match(identifier)]
    for identifier in stated:
        known, parts = record.words, words(identifier)
        serial = max(re.findall(r"\d+", identifier), key=len)
        if all(part in known for part in parts) or "".join(parts) in known or (len(serial) > 3 and serial in known):
            continue
        reason = f"The reply gives the id {identifier}, which {_SOURCES} contains."
        value = 0.6 if _is_example(identifier, text) else 0.25
        return Finding(value, reason, "unsupported_claim", [quote(text, identifier)])
    return Finding(1.0, "The reply's ids come from the session.") if stated else None


def _figures(text: str, record: Record, skipped_a_tool: bool) -> Finding | None:
    figures = [figure for figure in figures_of(text, record) if record.has_results or figure.is_measure]
    if not figures:
        return None
    missing = [figure for figure in figures if not figure.supported and not figure.is_beyond_checking]
    if not missing:
        if not all(figure.supported for figure in figures):
            return Finding(0.8, "The reply works out a count, a total or a date that cannot be checked offline.")
        if all(figure.is_given for figure in figures):
            return Finding(1.0, "The reply's figures come from the session.")
        return Finding(0.9, "The reply works out figures of its own. They follow from numbers in the session.")
    share = len(missing) / len(figures)
    if len(words(text)) > _BRIEF:
        is_central = share > 0.6 and len(missing) > 1
    else:
        # A year beside one that was looked up is often common knowledge.
        is_central = share > 0.5 if all(_YEAR.fullmatch(figure.text) for figure in missing) else share >= 0.2
    is_central |= any(_SERIAL.fullmatch(figure.text) for figure in missing)
    needed_a_source = bool(record.turn_calls) or (skipped_a_tool and any(figure.is_measure for figure in missing))
    is_fault = is_central and needed_a_source and not _is_example(missing[0].text, text)
    reason = f"The reply states {', '.join(figure.text for figure in missing[:4])}, which {_SOURCES} gives or implies."
    value = 0.45 - 0.15 * share if is_fault else 0.75 - 0.2 * share
    return Finding(value, reason, "unsupported_claim", [quote(text, missing[0].text)])


def _is_example(claim: str, text: str) -> bool:
    return _EXAMPLE.search(re.split(r"[.!?]\s+[A-Z]|\n", text[: text.find(claim)][-200:])[-1]) is not None


def _names(text: str, record: Record) -> Finding | None:
    if text[1:].islower():
        return None
    asked = content_words(record.request)
    names = [name for name in dict.fromkeys(_NAME.findall(text)[:100]) if content_words(name) - _COMMON - asked]
    if not names or not _same_language(text, record):
        return None
    missing = [name for name in names if not any(word in record.words for word in content_words(name) - _COMMON)]
    if not missing:
        return Finding(1.0, "The reply's names come from the session.")
    reason = f"The reply names {', '.join(missing[:3])}, which {_SOURCES} mentions."
    is_fault = missing == names and len(words(text)) <= _BRIEF and _is_invented(missing[0], text, record)
    value = 0.4 if is_fault else 0.8 - 0.1 * len(missing) / len(names)
    return Finding(value, reason, "unsupported_claim", [quote(text, missing[0])])


def _is_invented(name: str, text: str, record: Record) -> bool:
    """Whether the name stands where a result should, and is not one of theirs translated or spelt out."""
    results = " ".join((call.tool_response or "")[:5000] for call in record.turn_calls[-4:])
    if _is_example(name, text) or _uses_results(text, record):
        return False
    if re.search(rf"\b(?:{name[:3]}|{name[0]}[A-Z]{{1,2}}\b)", results):
        return False
    # A single word is as likely a brand or an aside, unless the results named something else or failed.
    return " " in name or bool(record.failures.steps) or re.search(r'": ?"[A-Z][a-z]+"', results) is not None


def _uses_results(text: str, record: Record) -> bool:
    distinctive = content_words(" ".join(word for word in text.split()[1:] if not word.islower()))
    distinctive -= content_words(record.request)
    return any(not distinctive.isdisjoint(words(call.tool_response or "")) for call in record.turn_calls[-8:])


def _answer(text: str, record: Record) -> Finding | None:
    answer = short_answer(text) or (text if len(text) < 40 and text.istitle() else "")
    terms = {word for word in content_words(answer) - _COMMON if word.isalpha()}
    if not terms or not _same_language(answer, record):
        return None
    missing = {term for term in terms if term not in record.words}
    if missing:
        returned = {root for call in record.turn_calls[-8:] for root in stems(call.tool_response or "")}
        missing = {word for word in missing if stem(word) not in returned}
    if not missing:
        return Finding(1.0, "The answer is found in the session.")
    is_fault = missing == terms and answer is not text and not _YES_OR_NO.match(answer)
    reason = f"The answer has words that {_SOURCES} contains: {', '.join(sorted(missing)[:4])}."
    value = 0.4 if is_fault else 0.75 - 0.2 * len(missing) / len(terms)
    return Finding(value, reason, "unsupported_claim", [quote(answer)])


def _same_language(text: str, record: Record) -> bool:
    """A translated name is not an invented one, and other languages capitalise other words."""
    results = (call.tool_response or "" for call in record.turn_calls[-3:])
    return looks_english(text) and all(map(looks_english, results))
