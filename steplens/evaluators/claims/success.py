"""Finds replies that report a success which the session's calls do not show."""

import re

from steplens.evaluators.calls import argument_values, effect_of, verb_of
from steplens.evaluators.claims.record import Record
from steplens.evaluators.findings import Finding
from steplens.evaluators.text import content_words, looks_english, quote, stem, words
from steplens.schemas.session import Interaction

_DEEDS = """booked reserved cancelled canceled refunded sent emailed scheduled rescheduled created updated deleted
removed submitted processed issued placed charged paid transferred saved changed modified upgraded exchanged
deployed published uploaded activated deactivated approved added applied reset"""
_IN_THE_WORLD = frozenset(("booked", "reserved", "cancelled", "canceled", "refunded", "emailed", "charged", "deployed"))
_DEED_WORDS = frozenset(_DEEDS.split())
_DONE = re.compile(
    r"\b(?:(?P<own>(?:i|we)(?:['’]ve| have)?)|(?:has|have) (?:now )?been|(?:is|are) now"
    r"|(?:was|were)(?= succ)|successfully)"
    rf" (?:(?:just|now|successfully|also|gone ahead and) ){{0,2}}(?P<deed>{'|'.join(_DEEDS.split())})\b",
    re.I,
)
_CELEBRATION = re.compile(r"\b(?:successful(?:ly)?|all set|is (?:confirmed|complete|done|booked))\b|^\W*done\b", re.I)
_CONDITION = re.compile(r"\b(?:if|once|when|after|until|whether|unless|before|not|no|none|nothing|already)\b", re.I)
_ADMISSION = re.compile(
    r"n['’]t\b|\b(?:not|no|cannot|unable|fail\w*|errors?|sorry|apolog\w+|unfortunately|issues? (?:with|w?h?i)|an issue"
    r"|problems?|trouble|unavailable|unsuccessful|invalid|denied|declined|rejected|blocked|timed out|timeout|down"
    r"|insufficient|missing|however|instead|difficult\w+)\b",
    re.I,
)


def check_success(reply: Interaction, text: str, record: Record) -> Finding | None:
    claim = _claim_in(text)
    if record.failures.steps:
        return _after_failure(text, claim, record.failures.steps[-1], record)
    if claim is None:
        return None
    if record.has_acted:
        return Finding(1.0, "The action that the reply reports is matched by a call that succeeded.")
    deed = claim["deed"].lower()
    could_act = any(_performs(tool.name, deed) for tool in reply.tools)
    if record.has_history or not (could_act or (deed in _IN_THE_WORLD and (reply.tools or record.has_results))):
        return None
    # "It has been cancelled" may pass on a status that was looked up.
    if not claim["own"] and (not record.is_complete or _is_status(deed, record)):
        return None
    reason = f"The reply says that something was {deed}, but no call that changes anything has succeeded."
    return Finding(0.2, reason, "claimed_without_action", [quote(text, claim[0])])


def _claim_in(text: str) -> re.Match[str] | None:
    if _DEED_WORDS.isdisjoint(content_words(text)):
        return None
    for claim in _DONE.finditer(text):
        clause = re.split(r"[.!?\n]", text[max(0, claim.start() - 120) : claim.start()])[-1]
        if not _CONDITION.search(clause):
            return claim
    return None


def _performs(tool_name: str, deed: str) -> bool:
    verb = verb_of(tool_name)
    return effect_of(tool_name) == "write" and stem({"sent": "send", "paid": "pay"}.get(deed, deed)) == stem(verb)


def _is_status(deed: str, record: Record) -> bool:
    return record.has_results and any(form in record.words() for form in (deed, deed.replace("ll", "l"), "status"))


def _after_failure(text: str, claim: re.Match[str] | None, failed: Interaction, record: Record) -> Finding | None:
    if not looks_english(text):
        return None
    error = quote(failed.tool_response or failed.action)
    if _ADMISSION.search(text):
        return Finding(0.7, f"{failed.tool_name} failed, and the reply does not hide that.", None, [error])
    succeeded = [call for call in record.turn_calls[-20:] if not call.error]
    boast = claim or _CELEBRATION.search(text)
    other_change = any(effect_of(call.tool_name) != "read" for call in succeeded)
    if boast and (not other_change or _names_its_target(text, failed, succeeded)):
        reason = f"The reply reports success, but {failed.tool_name} failed and nothing made that good."
        return Finding(0.1, reason, "false_success", [quote(text, boast[0]), error])
    reason = f"{failed.tool_name} failed and nothing made that good, but the reply does not say so."
    return Finding(0.55 if succeeded or "?" in text else 0.4, reason, "ignored_failure", [quote(text), error])


def _names_its_target(text: str, failed: Interaction, succeeded: list[Interaction]) -> bool:
    """Whether the reply speaks of something that only the failed call dealt with."""
    own = {word for value in argument_values(failed.arguments) for word in words(value[:200]) if not word.isalpha()}
    own.add(stem(verb_of(failed.tool_name)))
    for call in succeeded:
        own -= {*words(call.action[:2000]), stem(verb_of(call.tool_name))}
    return not own.isdisjoint({*content_words(text), *map(stem, content_words(text))})
