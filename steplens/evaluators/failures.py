"""Results that carry nothing: errors, refusals and empty answers."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from steplens.evaluators.calls import argument_values
from steplens.evaluators.text import name_words, quote, word_set
from steplens.evaluators.tool_names import effect_of, tool_kind, verb_of
from steplens.schemas.jsontext import parsed
from steplens.schemas.scores import Score
from steplens.schemas.session import Interaction

_SHORT = 600
_LONGEST_NOTICE = 250
_NOTICE_KEYS = word_set("message msg detail result response output text content status value")
_ENVELOPE = word_set("""status success ok code count total totals page pages limit offset size query q took elapsed ms
time timestamp id cursor next previous more has type object meta metadata url error errors message num number""")
_BLANKS = word_set("""null none nil undefined nan n/a [] {} () "" '' [[]] [{}]""") | {""}
# To find none of these is an answer.
_TROUBLES = word_set("""alert alerts warning warnings error errors issue issues incident incidents conflict conflicts
outage outages problem problems violation violations vulnerabilities failures delays changes unread overdue lint""")
_AGENDAS = word_set("calendar events meetings appointments reminders agenda tasks")
_EXACT_SEARCHES = word_set("grep ripgrep rg glob")
# These hold only what was put into them, so their silence proves nothing.
_LIBRARIES = word_set("web google bing internet wikipedia wiki docs documents documentation knowledge kb help faq")
_ASKS_WHETHER = re.compile(
    r"\b(?:(?:is|are|were|was) there|(?:do|does|did|have|has|are|is) (?:\w+ ){0,3}any(?:one|thing|body|where)?"
    r"|(?:check|see|verify) (?:if|whether|for)|(?:make sure|ensure|verify|confirm|if|unless) (?:that )?"
    r"(?:there|no|nothing))\b",
    re.I,
)
_MISSING = re.compile(r"not[ _]found|n[o']t exist|no such", re.I)
_TURNED_DOWN = word_set("failed declined denied rejected")
_RUNNERS = word_set("run execute exec bash shell terminal command cmd python code interpreter repl edit editor")
_REFUSAL = re.compile(
    r"""\W{0,4}(?:(?:sorry|oops)\W{1,3})?(?:
        (?:invalid|unsupported|unrecogni[sz]ed|missing\ required|insufficient|malformed)\ \w
      | unknown\ (?:tool|command|city|location|parameter|argument|field|id|user)\b
      | error\ \w+ing\b | (?:execute|execution|syntax|network|connection|database|parse)\ error
      | (?:i\ |we\ )?(?:can\ ?not|can't|could\ ?n[o']t|(?:am|are|was)\ unable\ to)\ \w
      | this\ (?:tool|command|feature|endpoint)\ (?:requires|is\ not|is\ only) | something\ went\ wrong
      | too\ many\ requests | not\ (?:authori[sz]ed|implemented|supported|permitted)
      | (?:[\w'-]+\ ){1,4}(?:timed\ out|(?:temporarily|currently)\ unavailable|quota\ exceeded)
    ) | .{0,150}try\ again\ (?:later|in)""",
    re.I | re.X,
)
_NOTHING = re.compile(
    r"""\W{0,4}(?:(?:sorry|oops)\W{1,3})?(?:[\w'-]+\ ){0,5}?(?:
        (?:no|0|zero)\ (?:[\w'-]+\ ){0,3}(?:results?|match(?:es)?|matching|hits|records?|rows|data|information|found)\b
      | nothing\ (?:was\ )?(?:found|matched|to\ show) | did\ ?n[o']t\ (?:match|find|return)\ any
      | (?:could\ ?n[o']t|can\ ?not|can't|unable\ to)\ (?:find|locate)
    )
    | [^.\n]{0,80}(?:not[\ _]found|does\ ?n[o']t\ exist|no\ such\ \w+|n[oã]o?\ encontrad[oa]|nicht\ gefunden|introuvable
        |не\ найден|未找到|見つかりません)
    | \W{0,4}(?:aucun\ résultat|keine\ (?:ergebnisse|treffer)|sin\ resultados|no\ se\ encontr|nenhum\ resultado)""",
    re.I | re.X,
)


def check_failure(call: Interaction, result: str) -> Score | None:
    """The Tool Completeness of a result that carries nothing; None for any other."""
    if call.error:
        return _error(result)
    if len(result) > _SHORT:
        return None
    # Most results are records with content, which this tells without parsing them.
    if len(result) > 200 and not any(mark in result for mark in ("[]", "{}", "null")) and result[0] in "{[":
        return None
    value = parsed(result)
    notice = _notice(value)
    if isinstance(value, dict) and _was_turned_down(call, value):
        return _error(result)
    if _is_empty(call, value) or _NOTHING.match(notice):
        return _nothing(call, result, notice)
    return _error(result) if _REFUSAL.match(notice) else None


def with_soft_errors(steps: Sequence[Interaction]) -> list[Interaction]:
    """The interactions, with a copy marked as an error for each call that the log passes but its result refuses."""
    return [replace(step, error=True) if _was_refused(step) else step for step in steps]


def _was_refused(step: Interaction) -> bool:
    result = step.tool_response
    if not result or step.error or len(result) > _LONGEST_NOTICE:
        return False
    failure = check_failure(step, result)
    # To find nothing is a result for a lookup, but a change that found nothing to change was not made.
    return bool(failure and failure.fault and (failure.fault == "tool_error" or effect_of(step.tool_name) == "write"))


def _error(result: str) -> Score:
    reason = "The tool returned an error instead of a result."
    return Score(0.0, reason, "tool_error", [quote(result)] if result.strip() else ())


def _was_turned_down(call: Interaction, fields: dict[str, Any]) -> bool:
    """Whether an action's own status says that it did not happen, and that is not the status that it set."""
    status = str(fields.get("status")).lower()
    return status in _TURNED_DOWN and tool_kind(call.tool_name) == "action" and status[:3] not in call.action.lower()


def _notice(value: Any) -> str:
    """The short message that a result consists of, if it is one."""
    if isinstance(value, dict):
        filled = [key for key, item in value.items() if item and not _ENVELOPE.issuperset(name_words(key))]
        if _NOTICE_KEYS.issuperset(filled):
            value = next((value[key] for key in value if key in _NOTICE_KEYS and key != "status" and value[key]), "")
    return value.strip() if isinstance(value, str) and len(value) <= _LONGEST_NOTICE else ""


def _is_empty(call: Interaction, value: Any) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in _BLANKS
    if isinstance(value, list):
        return _is_hollow(value)
    # An envelope: some hollow field, and beside it only counters, flags and echoes of the arguments.
    filled = {key: item for key, item in value.items() if not _is_hollow(item)}
    if value and value.keys() - filled.keys() <= {"error", "errors"}:
        return False
    given = argument_values(call.arguments)
    return all(
        str(item) in given or not _ENVELOPE.isdisjoint(name_words(key)[:1] + name_words(key)[-1:])
        for key, item in filled.items()
    )


def _is_hollow(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_hollow, value.values() if isinstance(value, dict) else value))
    return value is None or value == ""


def _nothing(call: Interaction, result: str, notice: str) -> Score:
    evidence = [quote(result)] if result.strip() else []
    kind, is_said = tool_kind(call.tool_name), bool(_NOTHING.match(notice))
    if kind == "action" and not is_said:
        return Score(0.85, "The action returned nothing, and no error.", evidence=evidence)
    if kind == "general" and not is_said and not result.strip() and not _RUNNERS.isdisjoint(name_words(call.tool_name)):
        return Score(0.7, "The command printed nothing, and no error.")
    if not _TROUBLES.isdisjoint(name_words(f"{call.tool_name} {notice or result}")[:12]) and '"error' not in result:
        return Score(0.85, "The tool reports that there is nothing amiss, which is an answer.", evidence=evidence)
    if kind != "action" and not _MISSING.search(notice) and _none_is_an_answer(call, result):
        return Score(0.7, "The tool found none, which can be the answer to this request.", evidence=evidence)
    reason = "The tool found nothing. Check its arguments, or whether it holds this information at all."
    return Score(0.15, reason, "empty_result", evidence)


def _none_is_an_answer(call: Interaction, result: str) -> bool:
    """A free day, a pattern that occurs nowhere, or an empty list for a user who asked whether there are any."""
    named = name_words(call.tool_name) or ("",)
    if not _EXACT_SEARCHES.isdisjoint(named):
        return True
    if result.strip().lower() in _BLANKS - {"[]"} or not _LIBRARIES.isdisjoint(named):
        return False
    verb = verb_of(call.tool_name)
    if not _AGENDAS.isdisjoint(named) and verb not in ("search", "find"):
        return True
    lists = verb in ("list", "search", "find", "query") or "sql" in named or named[-1].endswith("s")
    return lists and bool(_ASKS_WHETHER.search(call.input, 0, 1000))
