"""Compares JSON values. Integers of any size are exact, 1 equals 1.0, and true does not equal 1."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from pydantic_core import to_json

from steplens.evaluators.cases.outcomes import shortened

_ABSENT = object()


def differences(expected: Any, actual: Any, path: str = "") -> Iterator[str]:
    """Each place at which the values differ, with what both have there."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for name in {**expected, **actual}:
            yield from differences(expected.get(name, _ABSENT), actual.get(name, _ABSENT), _child(path, name))
    elif isinstance(expected, list) and isinstance(actual, list):
        for index, (wanted, given) in enumerate(zip_longest(expected, actual, fillvalue=_ABSENT)):
            yield from differences(wanted, given, f"{path}[{index}]")
    elif expected != actual or isinstance(expected, bool) != isinstance(actual, bool):
        place = f"`{shortened(path)}` " if path else ""
        yield f"{place}should be {_shown(expected)} but is {_shown(actual)}"


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value or empty container inside a value, with its path."""
    if value and isinstance(value, dict):
        for name, inner in value.items():
            yield from leaves(inner, _child(path, name))
    elif value and isinstance(value, list):
        for index, inner in enumerate(value):
            yield from leaves(inner, f"{path}[{index}]")
    else:
        yield path, value


def _child(path: str, name: str) -> str:
    return f"{path}.{name}" if path else str(name)


def _shown(value: Any) -> str:
    return "absent" if value is _ABSENT else shortened(to_json(value, serialize_unknown=True).decode())
