"""JSON values, one a line or as the items of one array, each with the line where it starts."""

import json
import re
from collections.abc import Iterator
from io import TextIOWrapper
from typing import Any

from steplens.ingest.files.content import MAX_ROW_BYTES, ROW_TOO_LARGE
from steplens.ingest.files.lines import decoded, lines_of
from steplens.schemas.errors import InvalidInput, TooLarge
from steplens.schemas.jsontext import MAX_NESTING, loads

_BLOCK = 2**20
_SEPARATORS = re.compile(r"[\s,\ufeff]*")
# Only finds where a value ends, and keeps none of it. `loads` then reads it as the server would.
_end_of_value = json.JSONDecoder(object_pairs_hook=len, parse_int=len, parse_float=len, strict=False).raw_decode


def json_lines(text: TextIOWrapper) -> Iterator[tuple[int, Any]]:
    """A row that cannot be read is given as its InvalidInput."""
    for number, line in enumerate(lines_of(text), 1):
        if line and not line.isspace():
            yield number, _value(line.rstrip(), text)


def json_document(text: TextIOWrapper) -> Iterator[tuple[int, Any]]:
    """The values of a document that is laid out in any way. If it opens with an array, its items come one by one."""
    window = _Window(text)
    if in_array := window.next_character() == "[":
        window.advance(window.start + 1)
    while first := window.next_character():
        if in_array and first == "]":
            in_array = False
            window.advance(window.start + 1)
            continue
        line = window.line
        try:
            yield line, _value(window.take_value(), text)
        except json.JSONDecodeError as error:
            place = line + window.buffer.count("\n", window.start, error.pos)
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            resumes = window.skip_to_sibling()
            rest = "" if resumes else "; nothing after it was read"
            yield place, InvalidInput(f"not valid JSON: {cause[0].lower()}{cause[1:]}{rest}")
            if not resumes:
                return
    if in_array:
        yield window.line, InvalidInput("the array is not closed, so the file may be cut off")


def _value(source: str, text: TextIOWrapper) -> Any:
    try:
        return loads(decoded(source, text))
    except InvalidInput as error:
        return InvalidInput(str(error).replace(" at line 1 column ", " at column "))


class _Window:
    """The part of a document that holds the value being read."""

    def __init__(self, text: TextIOWrapper) -> None:
        self._text = text
        self._indent: str | None = ""
        """What stands before the value on its line; None when that is not blank."""
        self.buffer, self.start, self.line = "", 0, 1

    def next_character(self) -> str:
        while True:
            self.advance(_SEPARATORS.match(self.buffer, self.start).end())  # type: ignore[union-attr]
            if self.start < len(self.buffer) or not self._read_more():
                return self.buffer[self.start : self.start + 1]

    def advance(self, end: int) -> None:
        self.line += self.buffer.count("\n", self.start, end)
        if end > self.start:
            newline = self.buffer.rfind("\n", self.start, end)
            before = self.buffer[newline + 1 : end] if newline >= 0 else None
            self._indent = before if before is not None and not before.strip() else None
        self.start = end

    def take_value(self) -> str:
        while True:
            try:
                _, end = _end_of_value(self.buffer, self.start)
            except RecursionError:
                raise TooLarge(f"JSON is nested more than {MAX_NESTING} levels deep") from None
            except json.JSONDecodeError as error:
                may_go_on = error.msg.startswith("Unterminated") or len(self.buffer) - error.pos < 16
                if may_go_on and self._read_more():
                    continue
                raise
            if len(self.buffer) - end > 2 or not self._read_more():  # a number may go on in the next block
                source = self.buffer[self.start : end]
                self.advance(end)
                return source

    def skip_to_sibling(self) -> bool:
        """Go to the next object that opens a line at the same depth."""
        opening = f"\n{self._indent or ''}{{"
        while (found := self.buffer.find(opening, self.start)) < 0:
            self.advance(max(self.start, len(self.buffer) - len(opening)))
            if not self._read_more():
                return False
        self.advance(found + len(opening) - 1)
        return True

    def _read_more(self) -> bool:
        held = len(self.buffer) - self.start
        if held >= MAX_ROW_BYTES:
            raise TooLarge(ROW_TOO_LARGE)
        # Doubling keeps the time to read one long value linear.
        if more := self._text.read(max(_BLOCK, held)):
            self.buffer, self.start = self.buffer[self.start :] + more, 0
        return bool(more)
