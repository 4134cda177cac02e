"""Checks that a text value comes from somewhere: the user, the prompt, a result or the tool's definition."""

import re
from difflib import get_close_matches

from steplens.evaluators.embeddings import closest, similarity
from steplens.evaluators.findings import Finding, shown
from steplens.evaluators.text import (
    CALENDAR_WORDS,
    STOP_WORDS,
    cached,
    content_sequence,
    content_words,
    has_digit,
    is_english,
    looks_english,
    name_words,
    stem,
    stems,
    word_set,
    words,
)
from steplens.evaluators.tool_calling.context import NEARBY, Context
from steplens.evaluators.tool_calling.sources import EMAIL, PARTLY_MASKED, PHONE_DIGITS, VERSION_NUMBER, digit_runs
from steplens.evaluators.tool_calling.toolbox import Parameter

_PLACEHOLDER = re.compile(
    r"<[\w ]{1,40}>|\{\{?[\w .]{1,40}\}\}?|\[[a-z_ ]{3,40}\]|(?:your|insert|enter|sample|example|dummy|placeholder)"
    r"[ _-][\w .-]{1,40}|[\w ]{1,40}[ _]here|placeholder|unknown|tbd|todo|x{3,}|\?+|string|n/a|(?:john|jane) doe",
    re.I,
)
_OPAQUE = re.compile(r"#?(?=[\w-]*\d{3})(?=[\w-]*[A-Za-z])[\w-]{5,64}")
_CODE = re.compile(r"[A-Z]{1,5}(?:[./-][A-Z]{1,4})?|[a-z]{2}(?:[-_][A-Za-z]{2})?|[A-Z]\w+/[\w/+-]+|#[0-9A-Fa-f]{3,8}")
_SELF = word_set("me self current primary default all any auto none latest root main")
_OPEN_CHOICE = word_set("""random sample example examples test dummy fake mock suggest recommend pick choose invent
major popular famous several few idea ideas suggestion suggestions recommendation recommendations something""")
_DESCRIBED_PLACE = re.compile(
    r"\b(?:(?i:capital|largest|biggest|tallest|born|birthplace|headquarter\w*|home of|author of|director of|who)\b"
    r"|(?:the|at|near) [A-Z])"
)
_FOLLOW_UP = re.compile(r"(?i:(?:and |now )?(?:what about|how about|and|now)(?: in| for)?) ([A-Z][a-z]+)[\w ]*\W*")
_CALENDAR = CALENDAR_WORDS | {"today", "tomorrow"}
_PREPOSITIONS = word_set("in near at")
_ENDS = {
    "from": word_set("from origin source start departure base"),
    "to": word_set("to destination target end arrival"),
}
_SECRET = re.compile(r"token|key|secret|pass|pwd|auth|credential", re.I)
_BOTH_WAYS = word_set("return returning back round roundtrip versa both reverse")
_STEPPED = word_set("next previous prior bump before after back rollback revert patch minor major newer older latest")
_CURRENCIES = word_set("usd eur gbp jpy cny chf cad aud nzd inr brl mxn sek nok dkk pln czk krw sgd hkd zar aed")
_NOWHERE = "appears nowhere in the request, the instructions or an earlier result"
_RELATED = 0.42


def check_text(context: Context, parameter: Parameter, value: str) -> Finding | None:
    parts = words(value)
    if parameter.role == "query":
        return _check_query(context, parameter, value)
    if parameter.role == "text" or len(parts) > 12:
        return None
    if PARTLY_MASKED.search(value) or (_SECRET.search(parameter.name) and "masked" in context.sources.marks):
        return None
    if "@" in value and (address := EMAIL.search(value.lower())):
        return None if address[0] in context.sources.exact else _invented(context, parameter, value, 0.15)
    if not parts:
        reason = f"`{parameter.name}` is required, but its value is empty."
        is_empty = parameter.required and not value.strip()
        return Finding(0.4, reason, "missing_argument", [context.call.action], parameter.name) if is_empty else None
    asked = words(context.call.input)
    if value.count(".") > 1 and _STEPPED.isdisjoint(asked) and (finding := _check_version(context, parameter, value)):
        return finding
    missing = [word for word in parts if word not in asked and word not in context.sources.words]
    if not missing:
        return _check_stale(context, parameter, value) or _check_wording(context, parameter, value)
    if finding := _check_currency(context, parameter, value):
        return finding
    if _PLACEHOLDER.fullmatch(value):
        reason = f"`{parameter.name}` is the placeholder {shown(value)}. Look the real value up, or ask for it."
        return Finding(0.25 if parameter.required else 0.6, reason, "placeholder_value", [value], parameter.name)
    if parameter.role == "identifier" or (parameter.role != "setting" and _OPAQUE.fullmatch(value)):
        return _check_identifier(context, parameter, value, missing)
    return _check_name(context, parameter, value, missing)


def _check_version(context: Context, parameter: Parameter, value: str) -> Finding | None:
    """Finds 3.1.7 where the request says 3.2.0. Its parts alone may well occur in the session."""
    own = VERSION_NUMBER.fullmatch(value.removeprefix("v"))
    if not own or own[0] in context.sources.versions or not context.sources.complete:
        return None
    stated = VERSION_NUMBER.findall(context.call.input[:5000])
    if len(stated) != 1 or stated[0] in context.values_of_turn or stated[0].count(".") != value.count("."):
        return None
    reason = f"`{parameter.name}` is {shown(value)}, but the request says {stated[0]}."
    return Finding(0.3, reason, "contradicts_request", [value, context.call.input], parameter.name)


def _check_currency(context: Context, parameter: Parameter, value: str) -> Finding | None:
    """Finds GBP where the request says JPY. Other codes may be worked out from one another, as JFK is from NYC."""
    if value.lower() not in _CURRENCIES or not context.sources.complete:
        return None
    named = _CURRENCIES.intersection(words(context.call.input))
    unused = named.difference(words(context.values_of_turn))
    if len(named) < 2 or not unused:  # beside one code, the other currency may be named in words
        return None
    reason = f"`{parameter.name}` is {shown(value)}, but the request says {min(unused).upper()}."
    return Finding(0.35, reason, "contradicts_request", [value, context.call.input], parameter.name)


def _check_query(context: Context, parameter: Parameter, query: str) -> Finding | None:
    request, sought = context.call.input, content_sequence(query)[:30]
    if not query.strip() and parameter.required:
        return Finding(0.4, f"`{parameter.name}` is empty.", "missing_argument", [context.call.action], parameter.name)
    if not sought or not content_words(request).isdisjoint(sought) or not is_english(request):
        return None
    if not looks_english(query) or any(stem(word) in context.sources.stems for word in sought):
        return None
    if len(content_words(request)) < 2 or closest(sought, content_sequence(request)[:200]) > 0.3:
        return None
    # A query in other words is close to the request as a whole, or brings back something that is.
    if similarity(query, request) > 0.15 or similarity((context.call.tool_response or "")[:2000], request) > 0.2:
        return None
    # Or the agent says how the two are linked, in its plan or in its next step.
    for step in context.steps[context.position : context.position + 2]:
        if not stems(step.output).isdisjoint(stems(request)) and len(stems(step.output) & stems(query)) > 1:
            return None
    reason = f"The query {shown(query)} has nothing in common with the request or with anything found so far."
    is_fault = context.sources.complete and len(sought) > 1 and not _is_open(context) and "select" not in sought
    # The agent may know the name of what the request only describes.
    is_fault = is_fault and not (query[:1].isupper() and _DESCRIBED_PLACE.search(request[:2000]))
    return Finding(0.42 if is_fault else 0.75, reason, "unrelated_query", [query, request], parameter.name)


def _check_identifier(context: Context, parameter: Parameter, value: str, missing: list[str]) -> Finding | None:
    exact, runs = context.sources.exact, digit_runs(value)
    digits = "".join(runs)
    is_phone = len(digits) >= PHONE_DIGITS and not any(map(str.isalpha, value)) and "phone" in parameter.described
    if (is_phone and digits[-PHONE_DIGITS:] in exact) or value.lower() in _SELF:
        return None
    if len(digits) > 1 and all(run in exact or run.lstrip("0") in exact for run in runs) and len(runs) < 3:
        reason = f"`{parameter.name}` is {shown(value)}, of which only the number was given."
        return Finding(0.85, reason, "invented_value", [value], parameter.name)
    if parameter.role != "identifier":
        return _unsupported(parameter, value, 0.7)
    # A word may be a well-known slug, and a tool that creates something may be given a new id for it.
    names_new_thing = context.tool.kind == "action" and not {"unique", "new", "idempotency"}.isdisjoint(
        parameter.described
    )
    if names_new_thing or (not digits and value.islower() and _is_derived(context, value, missing)):
        return _unsupported(parameter, value, 0.8)
    return _invented(context, parameter, value, 0.15)


def _check_name(context: Context, parameter: Parameter, value: str, missing: list[str]) -> Finding | None:
    parts = words(value)
    missing = [word for word in missing if word not in STOP_WORDS and stem(word) not in context.sources.stems]
    # A description may list the values, and a place may be given by its coordinates.
    is_listed = parameter.role != "entity" and parameter.described.issuperset(missing)
    if is_listed or all(map(str.isdigit, missing)):
        return _unsupported(parameter, value, 0.97) if missing else None
    if _CODE.fullmatch(value) or parameter.role == "setting" or value.lower() in _SELF:
        wants_name = "name" in parameter.described and {"code", "symbol", "ticker"}.isdisjoint(parameter.described)
        return _unsupported(parameter, value, 0.88 if wants_name else 0.97 if parameter.required else 0.9)
    if len(missing) < len([word for word in parts if word not in STOP_WORDS]):
        return _unsupported(parameter, value, 0.97 - 0.15 * len(missing) / len(parts))
    if _is_derived(context, value, missing):
        return _unsupported(parameter, value, 0.88)
    is_own_naming = context.tool.kind == "action" and name_words(parameter.name)[-1:] == ("name",)
    is_proper = parameter.role == "entity" or (parameter.name.startswith("#") and value[0].isupper())
    if not is_proper or is_own_naming or _may_be_known(context, parameter):
        return _unsupported(parameter, value, 0.75)
    return _invented(context, parameter, value, 0.3)


def _is_derived(context: Context, value: str, missing: list[str]) -> bool:
    """Whether the value may be a translation, a respelling, an expansion or a close associate of something said."""
    sources = context.sources
    if not looks_english(context.call.input) or not looks_english(value):
        return True
    initials = "".join(word[0] for word in words(value))
    if len(initials) > 1 and any(
        form not in STOP_WORDS and form in sources.words for form in (initials, initials + "c")
    ):
        return True
    texts = (*sources.requests[-3:], sources.last_result)
    said = [word for text in texts for word in content_sequence(text)[:200]]
    return closest(missing, said) > _RELATED or any(get_close_matches(word, said, 1, 0.75) for word in missing[:3])


def _may_be_known(context: Context, parameter: Parameter) -> bool:
    """Whether general knowledge could supply the value: the country of a city, or the city of a landmark."""
    return (
        bool(_DESCRIBED_PLACE.search(context.call.input[:2000]))
        or "countri" in parameter.stems
        or (not parameter.required and len(context.arguments) > 1)
    )


def _check_stale(context: Context, parameter: Parameter, value: str) -> Finding | None:
    """Finds "And in Paris?" answered with the call that was made for the last request's city."""
    call = context.call
    if parameter.role != "entity" or not (follow_up := _FOLLOW_UP.fullmatch(call.input[:100].strip())):
        return None
    named = words(follow_up[1])
    if not _CALENDAR.isdisjoint(named) or set(named) & set(words(f"{context.values_of_turn} {call.tool_response}")):
        return None
    earlier = context.steps[max(0, context.position - NEARBY) : context.position]
    if not any(step.turn != call.turn and step.action == call.action for step in earlier):
        return None
    reason = f"`{parameter.name}` is still {shown(value)}, but the user now asks about {shown(follow_up[1])}."
    return Finding(0.4, reason, "contradicts_request", [value, call.input], parameter.name)


def _check_wording(context: Context, parameter: Parameter, value: str) -> Finding | None:
    """Small signs that a value was copied from the request with more than belongs to it."""
    parts = words(value)
    if len(value) > 2 and value[0] == value[-1] and value[0] in "'\"":
        return Finding(0.85, f"`{parameter.name}` is wrapped in quotes.", "wrong_format", [value], parameter.name)
    if len(parts) > 1 and not has_digit(value) and stem(parts[-1]) in parameter.stems | stems(context.tool.name):
        return Finding(0.96, f"`{parameter.name}` repeats its own label.", "wrong_format", [value], parameter.name)
    if parameter.role == "entity" and not _PREPOSITIONS.isdisjoint(parts[1:]):
        return Finding(
            0.96, f"`{parameter.name}` is a phrase rather than a name.", "wrong_format", [value], parameter.name
        )
    return None


def check_direction(context: Context) -> Finding | None:
    """Finds "from A to B" called as from B to A."""
    if len(context.arguments) < 2 or "to" not in (asked := words(context.call.input)):
        return None
    ends = {
        end: (name, " ".join(words(value)))
        for name, value in context.arguments.items()
        if isinstance(value, str) and (end := _end_of(name))
    }
    if len(ends) < 2 or not _BOTH_WAYS.isdisjoint(asked):
        return None
    (name, source), (other, target), request = ends["from"], ends["to"], f" {' '.join(asked)} "
    if f" {target} to {source} " not in request or f" to {target} " in request:
        return None
    if any(step is not context.call and step.tool_name == context.call.tool_name for step in context.neighbours()):
        return None
    reason = f"`{name}` and `{other}` are the wrong way round."
    return Finding(0.3, reason, "swapped_arguments", [context.call.action, context.call.input], name)


@cached
def _end_of(name: str) -> str:
    return next((end for end, labels in _ENDS.items() if not labels.isdisjoint(name_words(name))), "")


def _is_open(context: Context) -> bool:
    return not _OPEN_CHOICE.isdisjoint(words(context.call.input))


def _invented(context: Context, parameter: Parameter, value: str, score: float) -> Finding:
    if not context.sources.complete:
        reason = f"`{parameter.name}` is {shown(value)}, which may come from context that was not captured."
        return Finding(0.8, reason, "invented_value", [value], parameter.name)
    if _is_open(context) and parameter.role != "identifier":
        return _unsupported(parameter, value, 0.75)
    reason = f"`{parameter.name}` is {shown(value)}, which {_NOWHERE}. Look it up, or ask the user."
    return Finding(score, reason, "invented_value", [value], parameter.name)


def _unsupported(parameter: Parameter, value: str, score: float) -> Finding:
    reason = f"`{parameter.name}` is {shown(value)}, which was not given in those words."
    return Finding(score, reason, "invented_value", [value], parameter.name)
