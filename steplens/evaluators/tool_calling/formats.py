"""Checks the formats that a parameter's description asks for, and dates against the request."""

import re
from calendar import monthrange

from steplens.evaluators.findings import Finding, shown
from steplens.evaluators.text import cached, numbers, word_set, words
from steplens.evaluators.tool_calling.context import Context
from steplens.evaluators.tool_calling.toolbox import Parameter

MOMENT = re.compile(
    r"\d{4}-\d\d(?:-\d\d(?:[T ][\d:.Z+-]+)?)?|\d\d?[/.-]\d\d?[/.-]\d{4}|\d\d?:\d\d(?::\d\d)?(?: ?[APap][Mm])?"
)
_ISO_DATE = re.compile(r"(?<!\d)(\d{4})-(\d\d)-(\d\d)")
_TIME = re.compile(
    r"(?<![\d:.])(\d\d?)(?:[:.](?=\d\d ?[ap]m)|:(?=\d\d)|(?= ?(?:[ap]\.?m|uhr)\b))(\d\d)?(?: ?([ap])\.?m\b)?", re.I
)
_LOCAL_TIME = re.compile(r"(?:\d{4}-\d\d-\d\d[T ])?(\d\d?:\d\d)(?::00)?(?: ?[APap][Mm])?")
_SHIFTED = re.compile(
    r"(?i:\b(?:before|after|by|until|earlier|later|early|ahead|past|half|quarter|move|push|delay|postpone|utc|gmt)\b"
    r"|\b(?:leaves|departs|lands|starts|begins|is at|have|vor|nach|bis|avant|après|antes|después)\b"
    r"|zone|[ap]m,? (?:\w+ ){1,2}time)|\b[A-Z]{1,3}T\b"
)
_TEMPLATE = re.compile(r"\b(?:yyyy|mm|dd|hh)(?:[-/:. t](?:yyyy|yy|mm|dd|hh|ss))+\b", re.I)
_NAMED_FORMATS = [
    (re.compile(cue, re.I), re.compile(shape), name)
    for cue, shape, name in (
        (r"iso[ -]?8601|rfc[ -]?3339", r"\d{4}-?\d\d.*|\d\d:\d\d.*|-?P.*", "ISO 8601"),
        (r"\biata\b", r"[A-Za-z0-9]{2,3}\d{0,4}", "an IATA code"),
        (r"\biana\b", r"\w+/[\w/+-]+|[A-Z0-9+-]{2,8}", "an IANA time zone"),
        (r"iso[ -]?4217|(?:3|three)[ -]letter", r"[A-Za-z]{3}", "a three-letter code"),
        (r"(?:2|two)[ -]letter|alpha-2", r"[A-Za-z]{2}(?:[-_]\w{2,4})?", "a two-letter code"),
        (r"(?:currency|country|language|airport) code|ticker|stock symbol", r"[\w.^=:/-]{1,10}", "a code"),
    )
]
_ALTERNATIVES = re.compile(r"\bor\b|separated|natural language|relative", re.I)
_MONTH_NAMES = """jan january januar janvier enero, feb february februar février febrero, mar march märz mars marzo,
apr april avril abril, may mai mayo, jun june juni juin junio, jul july juli juillet julio, aug august août agosto,
sep sept september septembre septiembre, oct october oktober octobre octubre, nov november novembre noviembre,
dec december dezember décembre diciembre"""
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES.split(","), 1) for name in names.split()}
_MONTH = rf"({'|'.join(_MONTHS)})\b\.?"
_DAY = r"(\d\d?)(?:st|nd|rd|th|er)?\b"
_SPELLED_DATE = re.compile(rf"\b{_MONTH} (?:the )?{_DAY}|\b{_DAY}\.? (?:of |de )?{_MONTH}", re.I)
_RELATIVE = word_set("""today tomorrow yesterday tonight now next last past previous ago later earlier before after day
days night nights week weeks weekend month months year years quarter monday tuesday wednesday thursday friday saturday
sunday current latest recent morning evening return following tag tage tagen nachte nacht woche wochen vor nach
jour jours nuits semaine semaines avant apres veille lendemain dia dias noches semana semanas antes despues""")


@cached
def _asked_format(description: str) -> tuple[re.Pattern[str], str] | None:
    if _ALTERNATIVES.search(description):
        return None
    if templates := _TEMPLATE.findall(description):
        shapes = [re.sub(r"[ymdhs]", r"\\d", re.escape(template.lower())).replace("t", "T") for template in templates]
        return re.compile(f"(?:{'|'.join(shapes)})(?:[T :.Z+-].*)?"), templates[0]
    return next(((shape, name) for cue, shape, name in _NAMED_FORMATS if cue.search(description)), None)


def check_format(parameter: Parameter, value: str) -> Finding | None:
    asked = _asked_format(parameter.description)
    if not asked or not value or parameter.role in ("query", "text") or asked[0].fullmatch(value[:100]):
        return None
    reason = f"`{parameter.name}` is {shown(value)}, but its description asks for {asked[1]}."
    return Finding(0.3, reason, "wrong_format", [value, parameter.description], parameter.name)


@cached
def _stated_days(text: str) -> dict[tuple[int, int], str]:
    """Each month and day that a text names, with the words as written."""
    text = text[:5000]
    days = {(int(match[2]), int(match[3])): match[0] for match in _ISO_DATE.finditer(text)}
    for match in _SPELLED_DATE.finditer(text):
        month = _MONTHS.get((match[1] or match[4]).lower(), 0)
        days[month, int(match[2] or match[3])] = match[0]
    return days


def check_moment(context: Context, parameter: Parameter, value: str) -> Finding | None:
    """A date or time is usually worked out, so it is a fault only if impossible or not the one that was asked for."""
    return _check_date(context, parameter, value) or _check_time(context, parameter, value)


def _times(text: str) -> dict[tuple[int, int], str]:
    """Each hour and minute that a text may mean, with the words as written."""
    found = {}
    for match in _TIME.finditer(text[:5000]):
        hour, minute, half = int(match[1]), int(match[2] or 0), (match[3] or "").lower()
        is_either = not half and not match[1].startswith("0")  # "at 3:30"
        for offset in (0, 12) if is_either else (12,) if half == "p" else (0,):
            found[hour % 12 + offset, minute] = match[0]
    return found


def _check_time(context: Context, parameter: Parameter, value: str) -> Finding | None:
    """Finds an action at 09:30 where the request says 3pm. A time with a zone may have been converted."""
    own, request = _LOCAL_TIME.fullmatch(value), context.call.input
    if not own or context.tool.kind != "action" or len(set((stated := _times(request)).values())) != 1:
        return None
    if _SHIFTED.search(f"{request[:5000]} {parameter.name} {parameter.description}"):
        return None
    sources = context.sources
    if stated.keys() & _times(context.values_of_turn) or own[1] in f"{sources.last_result} {sources.last_reply}":
        return None
    (text,) = set(stated.values())
    reason = f"`{parameter.name}` is {value}, but the request says {text}."
    return Finding(0.4, reason, "contradicts_request", [value, text], parameter.name)


def _check_date(context: Context, parameter: Parameter, value: str) -> Finding | None:
    if not (date := _ISO_DATE.match(value)):
        return None
    year, month, day = map(int, date.groups())
    name, request = parameter.name, context.call.input
    if not (1 <= month <= 12 and 1 <= day <= monthrange(year, month)[1]):
        return Finding(0.2, f"`{name}` is {value}, which is no date.", "invalid_value", [value], name)
    stated, is_relative = _stated_days(request), not _RELATIVE.isdisjoint(words(request))
    if (month, day) in stated:
        years = [number for number in numbers(request) if 1900 < number < 2100]
        reason = f"`{name}` is {value}, but the request names another year."
        return Finding(0.6, reason, "contradicts_request", [value], name) if years and year not in years else None
    if stated and not is_relative and day not in numbers(request):
        used = _stated_days(context.values_of_turn)
        if ignored := [text for key, text in stated.items() if key not in used]:
            is_fault = date[0] not in f"{context.sources.last_result} {context.sources.last_reply}" and not any(
                (month, day) in _stated_days(earlier) for earlier in context.sources.requests[-5:]
            )
            reason = f"`{name}` is {value}, but the request says {ignored[0]}."
            return Finding(0.4 if is_fault else 0.8, reason, "contradicts_request", [value, ignored[0]], name)
    if stated or year in context.sources.numbers:
        return None
    reason = f"`{name}` is {value}, but nothing in the session gives that date or today's."
    return Finding(0.92 if is_relative else 0.72, reason, "invented_value", [value], name)
