"""Finds replies that report a success which the session's calls do not show."""

import re

from steplens.evaluators.calls import argument_values
from steplens.evaluators.claims.record import Record
from steplens.evaluators.findings import Finding
from steplens.evaluators.reactions import agrees
from steplens.evaluators.text import content_words, looks_english, name_words, quote, stem, stems, word_set, words
from steplens.evaluators.tool_names import effect_of, verb_of
from steplens.schemas.session import Interaction

_DEEDS = """booked reserved cancelled canceled refunded sent emailed scheduled rescheduled created updated deleted
removed submitted processed issued placed charged paid transferred saved changed modified upgraded exchanged
deployed published uploaded activated deactivated approved added applied reset"""
_IN_THE_WORLD = frozenset(("booked", "reserved", "cancelled", "canceled", "refunded", "emailed", "charged", "deployed"))
"""Deeds that a reply cannot do by itself, as it can update or create a text."""
_PAPERWORK = frozenset(("processed", "issued", "submitted", "placed"))
"""Deeds that take their meaning from their object, as in "the refund was processed"."""
_IRREGULAR = {"sent": "send", "paid": "pay"}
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
    r"\b(?:(?:could|did|was|were|is|are|ca|does|has|have|wo)n['’]t|don['’]t (?:have|see)|(?<!do )not|do not have|cannot"
    r"|no (?!problem|worries|further|charge|extra)|unable|fail\w*|errors?|sorry|apolog\w+|unfortunately|trouble"
    r"|(?:an?|some|technical|temporary|persistent) (?:issue|problem|difficult)\w*|unavailable|unsuccessful|invalid"
    r"|denied|declined|rejected|blocked|timed out|timeout|is down|insufficient|missing|however|instead|already"
    r"|please (?:provide|try|check|verify|double))\b",
    re.I,
)
_STATUS = re.compile(r"\b(?:status|state)[\"']?: ?[\"']?(\w+)", re.I)
_FELL_THROUGH = word_set("cancelled canceled failed declined rejected denied expired suspended lost")
_WENT_WELL = word_set(
    "shipped delivered confirmed approved accepted completed succeeded successful successfully active"
)
_UNDER_WAY = word_set("pending processing queued running in_transit in_progress in_review under_review")
_ENDED = re.compile(
    r"\b(\w{1,30}) (?:has been|has|was|is)(?: successfully)? (delivered|approved|completed|succeeded)\b"
)
_FALSE_FLAG = re.compile(r'"(\w{4,40})": ?false')
_LOGGED_ERROR = re.compile(r"\b(?:observation|result|response): ?(?:\{\")?error\"?: ?(?!null|false| )[^\n]*\s*\Z", re.I)
_TESTS_PASS = re.compile(r"\b(?:all(?: the| \d+)?|the) tests (?:are )?(?:now )?(?:pass(?:ed|ing)?|green)\b", re.I)
_TESTS_FAILED = re.compile(r"\b[1-9]\d{0,5} (?:tests? )?(?:failed|failing)\b|\bfailures=[1-9]\d{0,5}")
_TESTS_PASSED = re.compile(r"\b(?:passed|passing|OK|PASS)\b")


def check_success(reply: Interaction, text: str, record: Record) -> Finding | None:
    claim = _claim_in(text)
    if record.failures.steps:
        return _after_failure(text, claim, record.failures.steps[-1], record)
    if (
        contradiction := _against_status(text, claim, record)
        or _against_tests(text, record)
        or _against_flag(text, record)
    ):
        return contradiction
    if claim is None:
        return None
    if not record.turn_calls and (error := _LOGGED_ERROR.search(reply.history[-500:])) and not _ADMISSION.search(text):
        reason = "The reply reports success, but the logged history ends with a failed call."
        return Finding(0.2, reason, "false_success", [quote(text, claim[0]), quote(error[0])])
    deed = claim["deed"].lower()
    verbs = _verbs_for(deed, reply, text[max(0, claim.start() - 60) : claim.end() + 40])
    if record.deeds and not (verbs and _only_other_deeds(verbs, record)):
        return Finding(0.9, "The reply reports a change, and a call did make one. Its details cannot be checked.")
    if not (verbs or (deed in _IN_THE_WORLD and (reply.tools or record.has_results))):
        return None
    roots = {stem(deed), *map(stem, verbs)}
    if any(not roots.isdisjoint(stems(history)) for history in record.histories[-4:]):
        return None  # it may have been done before the logged steps
    if not claim["own"] and _may_be_a_status(roots, record):
        return None
    reason = f"The reply says that something was {deed}, but no call has done that."
    return Finding(0.2, reason, "claimed_without_action", [quote(text, claim[0])])


def _against_status(text: str, claim: re.Match[str] | None, record: Record) -> Finding | None:
    """The last result says that the thing fell through, and the reply says that it went well."""
    news = _WENT_WELL & content_words(text)
    if not record.turn_calls or not (news or claim):
        return None
    *earlier, last = record.turn_calls[-8:]
    result = last.tool_response or ""
    statuses = list(_STATUS.finditer(result, 0, 5000))
    if len(statuses) == 1 and not earlier and statuses[0][1].lower() in _UNDER_WAY:
        return _too_early(text, last, statuses[0])
    if len(statuses) != 1 or statuses[0][1].lower() not in _FELL_THROUGH:
        return None
    # Of several calls, only a check on what an earlier one started speaks for them all.
    follows_up = statuses[0][1].lower() == "failed" and _checks_on(last, earlier)
    if not follows_up and (earlier or claim):
        return None
    good_news = claim["deed"].lower() if claim else min(news)
    if good_news in words(result) or _ADMISSION.search(text) or not _FELL_THROUGH.isdisjoint(content_words(text)):
        return None
    reason = f"The reply says “{good_news}”, but the result's status is {statuses[0][1]}."
    return Finding(0.25, reason, "contradicted_result", [quote(text, good_news), statuses[0][0]])


def _too_early(text: str, call: Interaction, status: re.Match[str]) -> Finding | None:
    """The thing that was asked about is still under way, and the reply says that it is over."""
    ended = _ENDED.search(text)
    if not ended or ended[1].lower() not in ("it", *words(call.input), *name_words(call.tool_name)):
        return None
    if _CONDITION.search(text) or ended[2] in words(call.tool_response or "") or words(status[1])[-1] in words(text):
        return None
    reason = f"The reply says “{ended[2]}”, but the result's status is {status[1]}."
    return Finding(0.25, reason, "contradicted_result", [quote(text, ended[0]), status[0]])


def _checks_on(check: Interaction, earlier: list[Interaction]) -> bool:
    changes = [call for call in earlier if effect_of(call.tool_name) != "read"]
    returned = (changes[0].tool_response or "") if len(changes) == 1 else ""
    return any(len(value) > 1 and value in returned for value in argument_values(check.arguments))


def _against_tests(text: str, record: Record) -> Finding | None:
    """The turn's last test run had failures, and the reply says that the tests pass."""
    if "tests" not in content_words(text) or not (boast := _TESTS_PASS.search(text)) or _ADMISSION.search(text):
        return None
    for call in reversed(record.turn_calls[-20:]):
        ending = (call.tool_response or "")[-500:]
        if failed := _TESTS_FAILED.search(ending):
            reason = f"The reply says that the tests pass, but their last run shows {failed[0]}."
            return Finding(0.1, reason, "contradicted_result", [quote(text, boast[0]), quote(ending, failed[0])])
        if "test" in call.action.lower() and effect_of(call.tool_name) == "unknown":
            break
        if _TESTS_PASSED.search(ending):
            break
    return None


def _against_flag(text: str, record: Record) -> Finding | None:
    """The turn's only result has `"in_stock": false`, and the reply says "is in stock"."""
    result = (record.turn_calls[0].tool_response or "") if len(record.turn_calls) == 1 else ""
    if "false" not in result or "true" in result:
        return None
    for flag in _FALSE_FLAG.finditer(result, 0, 2000):
        phrase = " ".join(word for word in name_words(flag[1]) if word != "is")
        said = re.search(rf"(?:\bis|\bare|['’]s) (?:currently |still )?{re.escape(phrase)}(?=[.,!]| and|$)", text)
        if said and not _ADMISSION.search(text) and not _CONDITION.search(text):
            reason = f"The reply says “{said[0]}”, but the result's `{flag[1]}` is false."
            return Finding(0.25, reason, "contradicted_result", [quote(text, said[0]), flag[0]])
    return None


def _claim_in(text: str) -> re.Match[str] | None:
    if _DEED_WORDS.isdisjoint(content_words(text)):
        return None
    for claim in _DONE.finditer(text):
        clause = re.split(r"[.!?\n]", text[max(0, claim.start() - 120) : claim.start()])[-1]
        if not _CONDITION.search(clause):
            return claim
    return None


def _verbs_for(deed: str, reply: Interaction, sentence: str) -> set[str]:
    """The verbs of the tools on offer that could have done the deed."""
    root, topics = stem(_IRREGULAR.get(deed, deed)), stems(sentence) if deed in _PAPERWORK else frozenset()
    writers = (tool.name for tool in reply.tools if effect_of(tool.name) == "write")
    return {
        verb_of(name)
        for name in writers
        if stem(verb_of(name)) == root or not topics.isdisjoint(map(stem, name_words(name)))
    }


def _only_other_deeds(verbs: set[str], record: Record) -> bool:
    """Earlier turns changed other things, and this one changed nothing."""
    if "" in record.deeds or not verbs.isdisjoint(record.deeds) or not _asked_for(set(map(stem, verbs)), record):
        return False
    return all(effect_of(call.tool_name) == "read" for call in record.turn_calls[-50:])


def _asked_for(roots: set[str], record: Record) -> bool:
    return not roots.isdisjoint(stems(record.request)) or agrees(record.request)


def _may_be_a_status(roots: set[str], record: Record) -> bool:
    """Words such as "has been cancelled" can pass on what a lookup said."""
    if not record.has_results:
        return not record.is_complete()
    returned = (stems(call.tool_response or "") for call in record.turn_calls[-8:])
    return not record.is_complete() or not _asked_for(roots, record) or any(not roots.isdisjoint(r) for r in returned)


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
