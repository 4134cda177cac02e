"""Cases out of JSON, JSONL and CSV files."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from steplens.ingest.files.csv_rows import Cells
from steplens.ingest.files.rows import read_rows
from steplens.schemas.errors import InvalidInput
from steplens.schemas.jsontext import loads, parsed

_INPUTS = ("inputs", "input")
_EXPECTED = ("expected_output", "expected")
_PARTS = ("eval_text", "eval_tool_calls")
_COLUMNS = (*_INPUTS, *_EXPECTED, *_PARTS, "message", "name", "metadata", "id")


def cases_in_file(stream: BinaryIO, name: str) -> Iterator[tuple[str, Any]]:
    """Each case of a JSON, JSONL or CSV file, unchecked, with its place."""
    place, columns = None, 0
    for line, row in read_rows(stream, name, _COLUMNS):
        place = f"{name}, line {line}"
        if isinstance(row, Cells):
            columns = max(columns, len(row))
            if len(row) == 1 < columns:
                raise InvalidInput(f"{place}: one cell under {columns} columns; if it is a note, take it out")
            yield place, _from_cells(row, place)
        elif (
            isinstance(row, dict)
            and "inputs" not in row
            and isinstance(held := row.get("cases", row.get("items")), list)
        ):
            yield from ((f"{name}, case {number}", item) for number, item in enumerate(held, 1))
        else:
            yield place, row
    if place is None:
        raise InvalidInput(f"{name} holds no cases")


def _from_cells(row: Cells, place: str) -> dict[str, Any]:
    """With no `inputs` column, the columns that are not the case's own are the fields of its inputs."""
    if row.keys().isdisjoint((*_INPUTS, *_EXPECTED, *_PARTS)) and row.keys() != {"message"}:
        raise InvalidInput(f"{place}: name a column `inputs` or `expected_output`, so that they can be told apart")
    cells = {name: _value(text.strip(), f"{place}, {name}") for name, text in row.items() if text.strip()}
    cells.pop("id", None)
    case = {name: cells.pop(name) for name in (*_INPUTS, *_EXPECTED, "name", "metadata") if name in cells}
    if parts := {name: cells.pop(name) for name in _PARTS if name in cells}:
        if not case.keys().isdisjoint(_EXPECTED):
            raise InvalidInput(f"{place}: fill in either `expected_output` or the `eval_` columns")
        case["expected_output"] = parts | ({"eval_text": row["eval_text"].strip()} if "eval_text" in parts else {})
    if row.keys().isdisjoint(_INPUTS):
        return case | {"inputs": cells or None}
    return {"metadata": cells} | case


def _value(text: str, place: str) -> Any:
    try:
        return loads(text) if text.startswith(('{"', '[{"')) else parsed(text)
    except InvalidInput as error:
        raise InvalidInput(f"{place}: {error}") from None
