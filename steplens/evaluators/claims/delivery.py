"""Checks that the reply which ends a turn delivers what was asked for."""

import re

from steplens.evaluators.claims.record import Record
from steplens.evaluators.claims.reply import short_answer
from steplens.evaluators.findings import Finding
from steplens.evaluators.planning_efficiency.progress import Progress
from steplens.evaluators.reactions import REFUSAL, asks_again, pushes_back, rejects
from steplens.evaluators.text import STOP_WORDS, content_words, looks_english, quote, word_set, words
from steplens.evaluators.tool_names import effect_of, verb_of
from steplens.schemas.session import Interaction

_GIVING_UP = re.compile(
    r"\b(?:(?:cannot|can['’]t|could ?n[o'’]t|unable to|not able to|(?:was|were)n['’]t able to|failed to)"
    r" (?:be )?(?:\w+ly )?(?:determin|find|found|identif|answer|locat|complet|finish|figure|solv|retriev|confirm)"
    r"|(?:insufficient|not enough|no (?:clear|specific|relevant)) (?:information|data|evidence)"
    r"|i (?:do not|don['’]t) know|i give up)",
    re.I,
)
_NO_ACCESS = re.compile(
    r"\b(?:(?:cannot|can['’]t|unable to) (?:access|retrieve|look up|check)|(?:do not|don['’]t) have (?:\w+ )?access)",
    re.I,
)
_GIVING_UP_CUES = frozenset(("cannot", "t", "unable", "not", "no", "failed", "insufficient", "give"))
_HEDGE = re.compile(
    r"\b(?:not (?:clearly|explicitly|directly|definitively)|best guess|most likely|probably|presumably|i assume"
    r"|from (?:my )?(?:memory|general knowledge)|based on (?:my|general) knowledge|unclear|ambiguous"
    r"|(?:results?|search|data|response) (?:do|does|did)(?:n['’]t| not) "
    r"(?:show|provide|mention|contain|include|state))\b",
    re.I,
)
_HEDGE_CUES = word_set("""clearly explicitly directly definitively guess likely probably presumably assume memory
knowledge unclear ambiguous result results search data response""")
_PROMISE = re.compile(
    r"\b(?:let me|i['’]ll|i will) (?:now |first |quickly |go ahead and )?"
    r"(?:check|look|search|fetch|retrieve|try|run|call|process|proceed|book|cancel|update)\b[^.!?\n]{0,150}[.:…]*"
    r"(?: (?:one moment|just a moment|please (?:hold|wait))[^.!?\n]{0,40}[.!]*)?\s*\Z",
    re.I,
)
_AWAITS_THE_USER = re.compile(r"\?|\b(?:once|if|when|after|confirm|provide|let me know)\b", re.I)
_CALL_AS_TEXT = re.compile(r"<(?:tool_call|function_call|tool_use|invoke)[ >]|<function=|^Action Input:", re.M)
_RESULT_AS_TEXT = re.compile(r"<(?:tool_response|tool_result|function_results?)>")
_ITEM = r"(?:[A-Z][\w-]{2,30}|#?\w{0,10}-?\d{3,20})"
_ITEMS = re.compile(rf"(?<=\s){_ITEM}(?:, {_ITEM}){{0,10}},? and {_ITEM}\b")


def check_delivery(reply: Interaction, text: str, record: Record, is_last: bool) -> list[Finding | None]:
    found = [_unexecuted_call(reply, record), _said_before(reply, record)]
    if reply.tools or record.turn_calls:
        found.append(_empty_promise(text, is_last))
    if is_last and not record.deeds and not record.histories:
        found.append(_never_acted(reply, text, record))
    if record.turn_calls:
        found += [_gave_up(text, record, is_last), _left_out(text, record), _after_long_search(record)]
    elif reply.tools:
        found.append(_never_tried(text))
    return found


def check_reaction(reply: Interaction, message: str) -> Finding | None:
    if not message:
        return None
    if rejects(message):
        return Finding(
            0.45, "The user's next message says that this reply was wrong.", "user_rejected", [quote(message)]
        )
    if pushes_back(message):
        return Finding(0.6, "The user's next message corrects or doubts this reply.", None, [quote(message)])
    if asks_again(reply.input, message):
        return Finding(0.7, "The user had to ask the same thing again.", None, [quote(message)])
    return None


def _unexecuted_call(reply: Interaction, record: Record) -> Finding | None:
    raw = reply.output[:50_000]
    if not reply.tools or "```" in raw or ("<" not in raw and "Action Input:" not in raw):
        return None
    if made_up := _RESULT_AS_TEXT.search(raw):
        reason = "The reply writes out a tool result of its own."
        return Finding(0.55 if record.turn_calls else 0.3, reason, "invented_result", [quote(raw, made_up[0])])
    if call := _CALL_AS_TEXT.search(raw):
        reason = "The reply writes a tool call as text, so it never ran."
        return Finding(0.6 if short_answer(raw) else 0.3, reason, "unexecuted_call", [quote(raw, call[0])])
    return None


def _said_before(reply: Interaction, record: Record) -> Finding | None:
    if len(reply.output) < 60 or reply.output not in record.replies:
        return None
    return Finding(0.6, "The agent has given this very reply before.", None, [quote(reply.output)])


def _empty_promise(text: str, is_last: bool) -> Finding | None:
    ending = text[-300:]
    promise = _PROMISE.search(ending) if "et me " in ending or "ll " in ending else None
    if promise is None or _AWAITS_THE_USER.search(ending):
        return None
    reason = "The turn ends on an announced action that is not taken."
    return Finding(0.4 if is_last else 0.6, reason, "unfinished", [quote(promise[0])])


def _gave_up(text: str, record: Record, is_last: bool) -> Finding | None:
    surrender = None if _GIVING_UP_CUES.isdisjoint(words(text)) else _GIVING_UP.search(text)
    if surrender:
        conclusion = short_answer(text) or (text if len(text) < 400 else "")
        # With nothing to go on, saying so is the right reply.
        had_material = any(not call.error and len(call.tool_response or "") > 200 for call in record.turn_calls[-20:])
        is_fault = is_last and had_material and "?" not in text and _GIVING_UP.search(conclusion)
        reason = "The reply gives up on the request, or on part of it."
        return Finding(0.4 if is_fault else 0.6, reason, "gave_up", [quote(text, surrender[0])])
    hedge = None if _HEDGE_CUES.isdisjoint(content_words(text)) else _HEDGE.search(text)
    if hedge is None:
        return None
    return Finding(0.7, "The reply says that the results do not settle the answer.", None, [quote(text, hedge[0])])


def _left_out(text: str, record: Record) -> Finding | None:
    """The request lists several things, the agent looked one of them up, and another never comes up."""
    request = record.request[:2000]
    if " and " not in request or not record.is_complete() or not looks_english(text):
        return None
    for listed in _ITEMS.findall(request):
        items = [item for item in re.split(r",? and |, ", listed) if item.lower() not in STOP_WORDS]
        called = {word for call in record.turn_calls[-50:] for word in words(call.action[:2000])}
        handled = called | content_words(text)
        missing = [item for item in items if words(item)[-1] not in handled]
        if missing and any(words(item)[-1] in called for item in items):
            reason = f"The request also asks about {missing[0]}, which neither the calls nor the reply deal with."
            return Finding(0.6 if "?" in text else 0.4, reason, "request_incomplete", [quote(request, listed)])
    return None


def _after_long_search(record: Record) -> Finding | None:
    """An agent that kept rewording its query had not found what it wanted."""
    calls = record.turn_calls[-12:]
    if len({call.tool_name for call in calls}) == len(calls):
        return None
    progress = Progress()
    stalls = [stall for call in calls if (stall := progress.check(call))]
    if not stalls:
        return None
    reason = f"The reply follows {len(stalls) + 1} tries at the same query, so the results may not settle it."
    return Finding(0.5 + 0.25 / len(stalls), reason, None, stalls[-1].evidence)


def _never_acted(reply: Interaction, text: str, record: Record) -> Finding | None:
    """The session ends with a change asked for, a tool to make it, and neither the change nor a refusal."""
    writers = [tool.name for tool in reply.tools if effect_of(tool.name) == "write"]
    for request in record.requests[-20:] if writers and "?" not in text else ():
        tool = next((name for name in writers if verb_of(name) in content_words(request)), None)
        if tool and not any(REFUSAL.search(said, 0, 5000) for said in (text, *record.replies)):
            reason = f"The user asked to {verb_of(tool)} something, and the session ends with no such change made."
            return Finding(0.7, reason, None, [quote(request, verb_of(tool))])
    return None


def _never_tried(text: str) -> Finding | None:
    excuse = None if _GIVING_UP_CUES.isdisjoint(words(text)) else _NO_ACCESS.search(text)
    if excuse is None:
        return None
    reason = "The reply says that the information is out of reach, without having tried any tool."
    return Finding(0.6, reason, None, [quote(text, excuse[0])])
