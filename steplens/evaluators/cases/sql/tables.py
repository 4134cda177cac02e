"""Compares two query results as data: whatever their columns are called and in whatever order those stand."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import pairwise
from typing import Any

from steplens.evaluators.cases.outcomes import Unscorable, shortened
from steplens.evaluators.cases.sql.sources import Table

Row = tuple[Any, ...]

_NAN = ("NaN",)
_MOST_CELLS_SEARCHED = 20_000_000


def comparable(value: Any) -> Any:
    """A cell as None, a number, a string or a tuple of these, so that equal data of different types compare equal."""
    if value is None or type(value) in (int, str):
        return value
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, Decimal) and value.is_finite() and value == value.to_integral_value():
        return int(value)
    if isinstance(value, float | Decimal):
        return _NAN if math.isnan(value) else float(value)
    if isinstance(value, datetime):
        moment = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        return str(moment.date() if moment.time() == time() else moment)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, dict):
        return tuple((str(name), comparable(value[name])) for name in sorted(value, key=str))
    if isinstance(value, list | tuple):
        return tuple(map(comparable, value))
    return str(value)


def is_close(first: Any, second: Any) -> bool:
    """Integers are exact. Other numbers may differ by rounding error, but by a cent only above ten billion."""
    if first == second:
        return True
    if not (_is_number(first) and _is_number(second)) or (isinstance(first, int) and isinstance(second, int)):
        return False
    size = max(abs(first), abs(second))
    return bool(abs(first - second) <= max(1e-9, min(1e-6 * size, 1e-4), 1e-12 * size))


def tie_groups(keys: Sequence[Row]) -> list[int]:
    """A number for each row of a sorted result, which neighbours with equal sort keys share."""
    groups: list[int] = []
    for index, key in enumerate(keys):
        groups.append(groups[-1] if index and all(map(is_close, key, keys[index - 1], strict=True)) else index)
    return groups


def difference(expected: Table, actual: Table, order: Sequence[int] | None = None) -> str | None:
    """How the tables differ, or None if they hold the same rows, each as many times.

    With `order`, a row also has to stand at a place that has the same number as its place in `expected`.
    """
    if len(expected.columns) != len(actual.columns):
        return f"expected {len(expected.columns)} columns, got {len(actual.columns)}"
    if len(expected.rows) != len(actual.rows):
        return f"expected {len(expected.rows):,} rows, got {len(actual.rows):,}"
    if not expected.rows:
        return None
    raw = [list(zip(*table.rows, strict=True)) for table in (expected, actual)]
    stand_ins = _stand_ins([*raw[0], *raw[1]])
    wanted, given = (
        ([tuple(stand_ins.get(cell, cell) for cell in each) for each in side] for side in raw) if stand_ins else raw
    )
    places = order or [0] * len(expected.rows)
    for arrangement in _arrangements(wanted, given, places):
        rows = [tuple(row[column] for column in arrangement) for row in actual.rows] if stand_ins else []
        if not stand_ins or _are_close(expected.rows, rows, places, stand_ins):
            return None
    if order:
        return "the rows are in another order"
    counts = [Counter(column) for column in given]
    for name, column in zip(expected.columns, wanted, strict=True):
        if (needed := Counter(column)) not in counts:
            closest = min(counts, key=lambda count: (needed - count).total())
            lacking, instead = (shortened([next(iter(c))])[1:-1] for c in (needed - closest, closest - needed))
            return f"no column holds the values of `{shortened(name)}`: expected {lacking}, got {instead}"
    return "the columns hold the same values, but in different rows"


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e300


def _stand_ins(columns: Sequence[Row]) -> dict[Any, Any]:
    """One number for each run of close numbers, so that rows can be counted by equality."""
    floats = {cell for column in columns for cell in column if isinstance(cell, float) and _is_number(cell)}
    if not floats:
        return {}
    numbers = sorted(floats.union(cell for column in columns for cell in column if _is_number(cell)))
    found: dict[Any, Any] = {}
    for before, number in pairwise(numbers):
        if is_close(before, number):
            found[number] = found.get(before, before)
    return found


def _are_close(
    expected: Sequence[Row], actual: Sequence[Row], places: Sequence[int], stand_ins: dict[Any, Any]
) -> bool:
    """A run of close numbers can be long enough for its ends to be far apart, so the rows themselves are checked."""
    groups: dict[Row, tuple[list[Row], list[Row]]] = {}
    for side, rows in enumerate((expected, actual)):
        for place, row in zip(places, rows, strict=True):
            key = (place, *(stand_ins.get(cell, cell) for cell in row))
            groups.setdefault(key, ([], []))[side].append(tuple(filter(_is_number, row)))
    return all(
        all(map(is_close, sorted(first), sorted(second), strict=True))
        for wanted, given in groups.values()
        for first, second in zip(zip(*wanted, strict=True), zip(*given, strict=True), strict=True)
    )


def _arrangements(wanted: Sequence[Row], given: Sequence[Row], places: Sequence[int]) -> Iterator[list[int]]:
    """Each way to put the given columns in an order that makes the rows equal."""
    kinds = [[hash(frozenset(Counter(column).items())) for column in side] for side in (wanted, given)]
    if sorted(kinds[0]) != sorted(kinds[1]):
        return
    cells_left = _MOST_CELLS_SEARCHED
    open_ends: list[tuple[list[int], Sequence[int], Sequence[int]]] = [([], places, places)]
    while open_ends:
        chosen, wanted_rows, given_rows = open_ends.pop()
        if len(chosen) == len(wanted):
            yield chosen
            continue
        # Rows that are equal so far get the same number.
        numbers: dict[tuple[int, Any], int] = {}
        target = [numbers.setdefault(pair, len(numbers)) for pair in zip(wanted_rows, wanted[len(chosen)], strict=True)]
        free = (i for i, kind in enumerate(kinds[1]) if kind == kinds[0][len(chosen)] and i not in chosen)
        # Of identical columns one is enough.
        for column, index in {given[index]: index for index in reversed(list(free))}.items():
            if (cells_left := cells_left - len(column) - 100) < 0:
                raise Unscorable("The tables have too many similar columns to tell which belong together.")
            found = [numbers.get(pair, -1) for pair in zip(given_rows, column, strict=True)]
            if sorted(found) == sorted(target):
                open_ends.append(([*chosen, index], target, found))
