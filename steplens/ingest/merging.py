"""Joins the parts of a session that was logged in several requests."""

from collections.abc import Iterable, Sequence
from typing import Any

from pydantic_core import to_json

from steplens.schemas.logged import LoggedInteraction, LoggedSession


def merge_messages(parts: Iterable[LoggedSession]) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    seen = _Sequence()
    for part in parts:
        given = part.messages or []
        messages += given[seen.extend([to_json(_sorted(message)) for message in given]) :]
    return messages


def merge_interactions(parts: Iterable[LoggedSession]) -> dict[str, LoggedInteraction]:
    """By id, in order of arrival. An interaction that has no id is named after its place."""
    merged: dict[str, LoggedInteraction] = {}
    seen = _Sequence()
    arrived = 0
    for part in parts:
        given = part.interactions or []
        repeats = seen.extend([item.model_dump_json(exclude_none=True).encode() for item in given if not item.id])
        for item in given:
            if item.id in merged:
                merged[item.id] = updated(merged[item.id], item)
            elif not item.id and repeats:
                repeats -= 1
            else:
                merged[item.id or f"#{arrived}"] = item
                arrived += 1
        for removed in part.removed_interactions or ():
            merged.pop(removed, None)
    return merged


def updated(earlier: LoggedInteraction, later: LoggedInteraction) -> LoggedInteraction:
    given = {name: value for name, value in later if value is not None}
    return earlier.model_copy(update=given | {"scores": (earlier.scores or {}) | (later.scores or {})})


def _sorted(message: dict[str, Any]) -> list[tuple[str, Any]]:
    return sorted((key, value) for key, value in message.items() if value is not None)


class _Sequence:
    """Tells a request that was sent again, or that repeats the session so far, from one that only adds to it."""

    def __init__(self) -> None:
        self._items: list[bytes] = []
        self._requests: set[tuple[bytes, ...]] = set()

    def extend(self, given: Sequence[bytes]) -> int:
        """Add what is new, and return how many of the leading items were known."""
        request = tuple(given)
        known = len(given) if self._is_resent(request) else self._overlap(request)
        self._requests.add(request)
        self._items += given[known:]
        return known

    def _is_resent(self, request: tuple[bytes, ...]) -> bool:
        return request in self._requests or list(request) == self._items[: len(request)]

    def _overlap(self, request: tuple[bytes, ...]) -> int:
        tail = self._items[-len(request) :]
        for start, item in enumerate(tail):
            if item == request[0] and tuple(tail[start:]) == request[: len(tail) - start]:
                return len(tail) - start
        # A transcript that was sent in full, but whose end was since rewritten, adds only its new end.
        return next(
            (place for place, (old, new) in enumerate(zip(self._items, request, strict=False)) if old != new), 0
        )
