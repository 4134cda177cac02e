"""Copies an agent's values into JSON of bounded size, without changing them or using them up."""

import dataclasses
import math
from collections.abc import Mapping
from datetime import date, time
from enum import Enum
from numbers import Integral
from typing import Any

from pydantic import BaseModel

from steplens.schemas.jsontext import as_text
from steplens.sdk.losses import note_loss

MAX_CHARACTERS = 1_000_000
CUT = "…[cut]"
_MAX_DEPTH = 50
_MAX_INTEGER_BITS = 10_000  # JSON parsers refuse longer ones
_ITEM_CHARACTERS = 8  # bounds the time that a collection of tiny items takes


def snapshot(value: Any) -> Any:
    copier = _Copier()
    copy = copier.copy(value)
    if copier.has_cut:
        note_loss(f"shortened {{}} values that were circular, too deep or over {MAX_CHARACTERS:,} characters")
    return copy


def text_of(value: Any) -> str:
    return as_text(snapshot(value))


class _Copier:
    """Serialisers are no use here: they read iterators and files to their end, and know no bound on size."""

    def __init__(self) -> None:
        self.has_cut = False
        self._room = MAX_CHARACTERS
        self._ancestors: set[int] = set()

    def copy(self, value: Any) -> Any:
        self._room -= _ITEM_CHARACTERS
        if type(value) is str:
            return self._text(value)
        if value is None or type(value) is bool:
            return value
        if (identity := id(value)) in self._ancestors or len(self._ancestors) > _MAX_DEPTH:
            return self._cut()
        self._ancestors.add(identity)
        try:
            return self._convert(value)
        except Exception:
            note_loss("logged only the type of {} values that could not be read")
            return f"<{type(value).__name__}>"
        finally:
            self._ancestors.remove(identity)

    def _convert(self, value: Any) -> Any:
        match value:
            case Enum():
                return self.copy(value.value)
            case float() if math.isfinite(value):
                return float(value)
            case int() | Integral():
                bits = int(value).bit_length()
                self._room -= bits // 3
                return int(value) if bits <= _MAX_INTEGER_BITS else self._cut()
            case dict() | Mapping():
                return self._object(value)
            case list() | tuple() | set() | frozenset():
                return self._array(value)
            case BaseModel():
                return self.copy(value.model_dump(by_alias=True, warnings=False))
            case date() | time():
                return value.isoformat()
            case bytes() | bytearray():
                return self._text(value[: 4 * MAX_CHARACTERS].decode(errors="replace"))
            case BaseException():
                return self._text(f"{type(value).__name__}: {value}".removesuffix(": "))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return self._object({f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.repr})
        return self._text(str(value))

    def _object(self, items: Mapping[Any, Any]) -> dict[str, Any]:
        copy = {}
        for key, item in items.items():
            if self._room <= 0:
                copy[CUT] = self._cut()
                break
            name = as_text(self.copy(key))
            copy[name] = self.copy(item)
        return copy

    def _array(self, items: Any) -> list[Any]:
        copy = []
        for item in items:
            if self._room <= 0:
                copy.append(self._cut())
                break
            copy.append(self.copy(item))
        return copy

    def _text(self, text: str) -> str:
        if len(text) > self._room:
            text = text[: max(self._room, 0)] + self._cut()
        self._room -= len(text)
        # UTF-8 cannot hold half of a surrogate pair.
        return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _cut(self) -> str:
        self.has_cut = True
        return CUT
