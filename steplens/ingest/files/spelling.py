"""Values as people and spreadsheets spell them."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any, Literal

from dateutil import parser

from steplens.ingest.actions import python_literal
from steplens.schemas.errors import InvalidInput
from steplens.schemas.jsontext import parsed

DateOrder = Literal["dmy", "mdy"]

_MISSING = frozenset({"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "nat", "none", "null", "\\n", "<na>"})
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "falsch", "faux", "falso"), False),
}
_WHOLE_NUMBER = re.compile(r"(\d{1,3}(?:([,.' \u00a0\u202f’])\d{3})(?:\2\d{3})*|\d+)(?:[.,]0*)?")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:e\+?\d+)?", re.I)
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d{1,2})([/.-]) ?(\d{1,2})\2 ?\d{2,4}\b")
# dateutil would read "UTC+2" the POSIX way, as two hours behind.
_ZONE_BEFORE_OFFSET = re.compile(r"(?:UTC|GMT)(?=[+-])", re.I)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_SPREADSHEET_DAYS = (25_569, 109_575)  # 1970 to 2200
_LONGEST_TIME = 100
_UNSET = datetime(4, 1, 1)  # fills in what a text leaves out, so that a missing year shows


def is_missing(value: Any) -> bool:
    """For a value that is not free text: whether it is one of the ways to write nothing."""
    return value.strip().lower() in _MISSING if isinstance(value, str) else value is None or value != value


def structure(value: Any) -> Any:
    """The array or object in a cell, as JSON or as pandas writes it."""
    value = parsed(value)
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        literal = python_literal(value)
        return literal if isinstance(literal, list | dict) else value
    return value


def truth(value: Any) -> Any:
    return _TRUTHS.get(value.strip().lower(), value) if isinstance(value, str) else value


def whole_number(value: Any) -> Any:
    """Groups of three digits are thousands, whatever parts them."""
    text = value.strip() if isinstance(value, str) else ""
    if match := _WHOLE_NUMBER.fullmatch(text):
        return re.sub(r"\D", "", match[1])
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else value


def moment(value: Any, order: DateOrder | None) -> Any:
    """A datetime, or Unix time. A date that can be read in two ways needs `order`."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    if _NUMBER.fullmatch(text) and not (text.isdigit() and len(text) in (8, 14)):
        return _from_number(float(text.replace(",", ".")))
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        day_first = _is_day_first(text, order)
    try:
        if len(text) <= _LONGEST_TIME:
            found = parser.parse(_ZONE_BEFORE_OFFSET.sub("", text), default=_UNSET, dayfirst=day_first, tzinfos=_zone)
            if found.year != _UNSET.year:
                return found
    except InvalidInput:
        raise
    except ValueError, OverflowError:
        pass
    raise InvalidInput(f"{text[:_LONGEST_TIME]!r} is not a date and time; write it like 2025-01-31 14:05:00")


def _from_number(number: float) -> datetime | float:
    if _SPREADSHEET_DAYS[0] <= number < _SPREADSHEET_DAYS[1]:
        return _SPREADSHEET_EPOCH + timedelta(milliseconds=round(number * 86_400_000))
    while 2e13 < number < 1e20:  # microseconds or nanoseconds; the schema reads seconds and milliseconds
        number /= 1000
    return number


def _is_day_first(text: str, order: DateOrder | None) -> bool:
    if not (match := _DAY_AND_MONTH.search(text)):
        return False
    first, second = int(match[1]), int(match[3])
    if order and (second if order == "dmy" else first) > 12:
        raise InvalidInput(f"{match[0]!r} is not a date in the order {order}")
    if not order and match[2] != "." and first != second and max(first, second) <= 12:
        raise InvalidInput(f"{match[0]!r} could be day or month first; pass --date-order dmy or --date-order mdy")
    return order != "mdy"


def _zone(name: str | None, offset: int | None) -> tzinfo:
    if name and offset is None:
        raise InvalidInput(f"the time zone {name!r} has several meanings; write its offset, like -05:00")
    return timezone(timedelta(seconds=offset)) if offset else UTC
