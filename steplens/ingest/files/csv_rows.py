"""The rows of a table, under the names in its header."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from io import TextIOWrapper
from itertools import chain, islice
from typing import Any

from steplens.ingest.files.content import MAX_ROW_BYTES
from steplens.ingest.files.lines import decoded, lines_of
from steplens.schemas.errors import InvalidInput
from steplens.schemas.spreadsheet import unescaped

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30
_LONGEST_HEADER = 2**16


class Cells(dict[str, str]):
    """A CSV row, as opposed to a JSON object: every value is text."""


def csv_rows(text: TextIOWrapper, known_columns: Collection[str]) -> Iterator[tuple[int, Any]]:
    """A row that cannot be read is given as its InvalidInput."""
    csv.field_size_limit(MAX_ROW_BYTES)
    lines = lines_of(text)
    top = list(islice(lines, _HEADER_WITHIN))
    known = {letters_of(name): name for name in known_columns}
    skipped, delimiter = _find_header(top, known)
    reader = csv.reader(chain(top[skipped:], lines), delimiter=delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    while True:
        line = skipped + reader.line_num + 1
        try:
            cells = next(reader)
            joined = decoded("".join(cells), text)
            if not header:
                header, names = cells, _names(cells, known)
            elif joined.strip() and cells != header:
                yield line, _row(names, cells)
        except StopIteration:
            return
        except csv.Error:
            last = skipped + reader.line_num
            lost = f"; nothing up to line {last} was read" if last > line else ""
            yield line, InvalidInput(f"a quote is not closed, or not doubled inside its cell{lost}")
        except InvalidInput as error:
            yield line, error
        if not header:
            return


def _find_header(lines: list[str], known: dict[str, str]) -> tuple[int, str]:
    """The line and the delimiter that give the most known names. Lines above it are titles."""
    best, most = (0, ","), 0
    for place, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True), [])
            if (count := len(known.keys() & map(letters_of, cells))) > most:
                best, most = (place, delimiter), count
        if most > 1:
            break
    if not most and any(map(str.strip, lines)):
        raise InvalidInput(
            f"it is not JSON, and none of its first {_HEADER_WITHIN} lines is a CSV header with a column such as "
            + ", ".join(list(known.values())[:8])
        )
    return best


def _names(header: list[str], known: dict[str, str]) -> list[str]:
    names = [known.get(letters_of(cell), unescaped(cell).strip()) for cell in header]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InvalidInput(f"the header has more than one column named {repeated[0]!r}")
    return names


def _row(names: list[str], cells: list[str]) -> Cells:
    if any(map(str.strip, cells[len(names) :])):
        raise InvalidInput(f"{len(cells)} cells under a header of {len(names)}; quote text that holds the delimiter")
    return Cells((name, unescaped(cell)) for name, cell in zip(names, cells, strict=False) if name)


@lru_cache(4096)
def letters_of(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).lower()
