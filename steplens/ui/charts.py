"""The geometry of charts. Across, it is in percent, so a chart fits any width with no script and no stretched text."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from steplens.schemas.failures import Period
from steplens.schemas.filters import Filter
from steplens.storage.facets import Facets

_LONGEST_SPANS: dict[Period, timedelta] = {
    "hour": timedelta(hours=60),
    "day": timedelta(days=92),
    "week": timedelta(weeks=80),
}
_LENGTHS: dict[Period, relativedelta] = {
    "hour": relativedelta(hours=1),
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
}
_MOST_SLOTS = 120
_LABELS = 5


class Slot(NamedTuple):
    start: datetime
    label: str
    bounds: dict[str, datetime]
    """The `since` and `until` of the sessions in it."""


class Timeline(NamedTuple):
    period: Period
    slots: list[Slot]


class Datum(NamedTuple):
    slot: int
    value: float
    series: str
    """Its CSS class."""
    href: str
    detail: str


class Mark(NamedTuple):
    datum: Datum
    x: float
    """The middle of its slot."""
    top: float
    bottom: float


@dataclass
class Chart:
    """Every place is in percent of the plot, from its top left."""

    marks: list[Mark]
    links: list[tuple[Mark, Mark]]
    """The segments of its lines. Bars have none."""
    slot_width: float
    across: list[tuple[float, str]]
    up: list[tuple[float, str]]


def timeline(wanted: Filter, found: Facets) -> Timeline:
    """The periods that a filter covers. Where it sets no bound, the data does."""
    last = (wanted.until - timedelta(microseconds=1) if wanted.until else found.latest).astimezone(UTC)
    if wanted.since and not wanted.until:
        last = max(last, datetime.now(UTC))
    first = min(last, (wanted.since or found.earliest).astimezone(UTC))
    period: Period = next((name for name, longest in _LONGEST_SPANS.items() if last - first <= longest), "month")
    start, step, slots = _start_of(period, last), _LENGTHS[period], list[Slot]()
    while start + step > first and len(slots) < _MOST_SLOTS:
        end = start + step
        bounds = {"since": max(start, wanted.since or start), "until": min(end, wanted.until or end)}
        slots.append(Slot(start, _label(period, start), bounds))
        start -= step
    return Timeline(period, slots[::-1])


def _start_of(period: Period, time: datetime) -> datetime:
    hour = time.replace(minute=0, second=0, microsecond=0)
    day = hour.replace(hour=0)
    return {"hour": hour, "day": day, "week": day - timedelta(days=day.weekday()), "month": day.replace(day=1)}[period]


def _label(period: Period, start: datetime) -> str:
    if period == "month":
        return f"{start:%b %Y}"
    return f"{start:%b} {start.day}" + (f", {start:%H:%M}" if period == "hour" else "")


def bars(slots: Sequence[Slot], data: Iterable[Datum], write: Callable[[float], str], least: float) -> Chart:
    """Data of one slot is stacked, the first at the bottom. The axis goes up to `least` or more."""
    heights, stacked = [0.0] * len(slots), []
    for datum in data:
        if datum.value:
            stacked.append((datum, heights[datum.slot]))
            heights[datum.slot] += datum.value
    return _chart(slots, stacked, _ceiling(max([least, *heights])), write)


def lines(slots: Sequence[Slot], data: Sequence[Datum], write: Callable[[float], str], least: float) -> Chart:
    """Data comes series by series. A line breaks where a slot has no value."""
    chart = _chart(slots, [(each, 0) for each in data], _ceiling(max([least, *(each.value for each in data)])), write)
    chart.links = [
        (a, b) for a, b in pairwise(chart.marks) if (a.datum.series, a.datum.slot + 1) == (b.datum.series, b.datum.slot)
    ]
    return chart


def _ceiling(highest: float) -> float:
    """A round number whose half is round too."""
    power = 10.0 ** math.floor(math.log10(highest))
    return next(step * power for step in (1, 2, 4, 6, 8, 10) if step * power >= highest * (1 - 1e-9))


def _chart(
    slots: Sequence[Slot], stacked: Iterable[tuple[Datum, float]], ceiling: float, write: Callable[[float], str]
) -> Chart:
    width = 100 / max(len(slots), 1)

    def across(slot: int) -> float:
        return round((slot + 0.5) * width, 2)

    def down(value: float) -> float:
        return round(100 - 100 * value / ceiling, 2)

    every = math.ceil(len(slots) / _LABELS) or 1
    return Chart(
        marks=[Mark(datum, across(datum.slot), down(base + datum.value), down(base)) for datum, base in stacked],
        links=[],
        slot_width=round(width, 2),
        across=[(across(number), slots[number].label) for number in range(every // 2, len(slots), every)],
        up=[(down(value), write(value)) for value in (0, ceiling / 2, ceiling)],
    )
