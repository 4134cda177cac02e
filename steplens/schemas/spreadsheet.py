"""CSV that a spreadsheet opens as text, whatever was logged."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from steplens.schemas.jsontext import as_text

# Text that already has apostrophes before such a sign gets one more, so that reading it back is exact.
_FORMULA = re.compile(r"'*+(?:[\t\r\n]|\s*+[=+\-@＝＋－＠])")


def csv_lines(rows: Iterable[Iterable[Any]]) -> Iterator[str]:
    """One CSV line for each row. Text that could run as a formula gets a leading apostrophe; objects become JSON."""
    line = io.StringIO()
    writer = csv.writer(line, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        writer.writerow(map(_cell, row))
        yield line.getvalue()
        line.seek(0)
        line.truncate()


def unescaped(cell: str) -> str:
    """The text that `csv_lines` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _cell(value: Any) -> str | int | float:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    text = value.isoformat() if isinstance(value, datetime) else as_text(value)
    return f"'{text}" if _FORMULA.match(text) else text
