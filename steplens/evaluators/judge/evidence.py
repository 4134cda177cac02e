"""Checks that what the judge quotes is in what it was shown."""

import re
from collections.abc import Iterable

_BLOCK = re.compile(r"<logged [^>]*>\n([^<]*)\n</logged>")
_ELLIPSIS = re.compile(r"\.{3}|…")
# A model that copies a passage often changes its spacing, quotation marks and escapes.
_INCIDENTAL = re.compile(r"\\[nrt]|[\s\\\"'`‘’“”*]+")
_MOST_QUOTES = 3
_SHORTEST_QUOTE = 4
_LONGEST_QUOTE = 300


class Shown:
    """The logged text of a prompt."""

    def __init__(self, prompt: str) -> None:
        self._text = "\0".join(map(_essence, _BLOCK.findall(prompt)))

    def confirmed(self, quotes: Iterable[str]) -> list[str]:
        return [quote.replace("‹", "<")[:_LONGEST_QUOTE] for quote in quotes if self._holds(quote)][:_MOST_QUOTES]

    def _holds(self, quote: str) -> bool:
        pieces, end = [_essence(piece).strip(".,;") for piece in _ELLIPSIS.split(quote)], 0
        if len((whole := "".join(pieces)).encode()) < _SHORTEST_QUOTE:
            return bool(whole) and f"\0{whole}\0" in f"\0{self._text}\0"  # a letter or two would be found anywhere
        for piece in pieces:
            if (start := self._text.find(piece, end)) < 0:
                return False
            end = start + len(piece)
        return True


def _essence(text: str) -> str:
    return _INCIDENTAL.sub("", text).replace("‹", "<").casefold()
