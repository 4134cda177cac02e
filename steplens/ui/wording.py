"""Figures and logged text as pages show them. Each function is a template filter."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import Any

from markupsafe import Markup
from pydantic_core import to_json

from steplens.schemas.jsontext import as_text
from steplens.schemas.media import without_inline_files

MISSING = "–"
_LONGEST = 200_000
_YEAR_GOES_UNSAID = timedelta(days=180)


def score(value: float | None) -> str:
    return MISSING if value is None else f"{value:.2f}"


def count(value: float | None) -> str:
    return MISSING if value is None else f"{round(value):,}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def compact(value: float) -> str:
    for unit, size in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if value >= size * 0.9995:
            return f"{value / size:.3g}{unit}"
    return f"{value:g}"


def percent(share: float | None) -> str:
    if share is None:
        return MISSING
    # A rare failure must not read as none, nor a nearly full count as all.
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def dollars(value: float | None) -> str:
    if value is None:
        return MISSING
    return "<$0.0001" if 0 < value < 0.0001 else f"${value:.4f}" if 0 < value < 0.1 else f"${value:,.2f}"


def duration(ms: float | None) -> str:
    if ms is None:
        return MISSING
    for unit, size in (("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000)):
        if ms >= size:
            return f"{round(ms / size, 1):g} {unit}"
    return f"{ms:.0f} ms"


def moment(time: datetime | None) -> str:
    if time is None:
        return MISSING
    time = time.astimezone(UTC)
    year = "" if abs(datetime.now(UTC) - time) < _YEAR_GOES_UNSAID else f" {time.year}"
    return f"{time:%b} {time.day}{year}, {time:%H:%M}"


def words(code: str) -> str:
    text = code.replace("_", " ")
    return text[:1].upper() + text[1:]


def editable(value: Any) -> str:
    """Text as it is, and anything else as JSON, whose integers stay exact."""
    if isinstance(value, str):
        return value
    return "" if value is None else to_json(value, indent=2, bytes_mode="base64", serialize_unknown=True).decode()


def shown(value: Any, most: int = _LONGEST) -> str:
    text = without_inline_files(editable(value))
    return text if len(text) <= most else f"{text[:most]}… [{len(text) - most:,} more characters]"


def line(value: Any, most: int = 200) -> str:
    text = " ".join(without_inline_files(as_text(value)[: most * 10]).split())
    return text if len(text) <= most else f"{text[:most]}…"


def reason(text: str, most: int = 2000) -> Markup:
    """Reasons and fixes put names between backticks."""
    parts = re.split(r"`([^`\n]{1,200})`", shown(text, most))
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts))


def highlighted(text: str, quotes: Iterable[str]) -> Markup:
    """The text, escaped, with the first occurrence of each quote marked. Quotes may overlap."""
    marked = bytearray(len(text))
    for quote in quotes:
        if (quote := quote.strip("… ")) and (start := text.find(quote)) >= 0:
            marked[start : start + len(quote)] = b"\1" * len(quote)
    parts, start = [], 0
    for is_marked, run in groupby(marked):
        end = start + len(bytes(run))
        parts.append(Markup("<mark>{}</mark>").format(text[start:end]) if is_marked else text[start:end])
        start = end
    return Markup().join(parts)


FILTERS = (
    score,
    count,
    counted,
    compact,
    percent,
    dollars,
    duration,
    moment,
    words,
    editable,
    shown,
    line,
    reason,
    highlighted,
)
