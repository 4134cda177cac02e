"""Text that is read a line or a block at a time."""

import io
import re
from collections.abc import Iterator
from typing import BinaryIO

from steplens.ingest.files.content import MAX_ROW_BYTES, ROW_TOO_LARGE
from steplens.schemas.errors import InvalidInput, TooLarge

_UNDECODED = re.compile("[\udc80-\udcff]")


def open_text(stream: BinaryIO, encoding: str) -> io.TextIOWrapper:
    """Every line ends in `\\n`. Bytes that do not decode are kept, so that they cost only their own row."""
    return io.TextIOWrapper(stream, encoding, errors="surrogateescape")


def lines_of(text: io.TextIOWrapper) -> Iterator[str]:
    while line := text.readline(MAX_ROW_BYTES):
        if len(line) == MAX_ROW_BYTES:
            raise TooLarge(ROW_TOO_LARGE)
        # Files that were joined with `cat` have a byte order mark at each seam.
        yield line.removeprefix("\ufeff")


def decoded(row: str, text: io.TextIOWrapper) -> str:
    if not row.isascii() and _UNDECODED.search(row):
        raise InvalidInput(f"the text is not valid {text.encoding}; save the file as UTF-8, or name its encoding")
    return row
