"""Reads JSON, JSONL and CSV as people save them, a row at a time."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, BinaryIO

from steplens.ingest.files.content import Content, encoding_of, open_content
from steplens.ingest.files.csv_rows import csv_rows
from steplens.ingest.files.json_rows import json_document, json_lines
from steplens.ingest.files.lines import open_text
from steplens.schemas.errors import InvalidInput
from steplens.schemas.jsontext import parsed


def read_rows(stream: BinaryIO, name: str, known_columns: Collection[str]) -> Iterator[tuple[int, Any]]:
    """Each row of a file, which may be gzipped, with the line where it starts.

    A row is a line of JSONL, an item of a JSON array, a lone JSON value, or a CSV row as `Cells`. A column that is a
    known one but for letter case, spaces and punctuation gets the known name; any other keeps its own. The first row
    that cannot be read raises InvalidInput with the file's name and the line.
    """
    place = name
    try:
        content = open_content(stream)
        for line, row in rows_and_problems(content, name, known_columns, encoding_of(content.head)):
            if isinstance(row, InvalidInput):
                place = f"{name}, line {line}"
                raise row
            yield line, row
    except InvalidInput as error:
        raise type(error)(f"{place}: {error}") from None


def rows_and_problems(
    content: Content, name: str, known_columns: Collection[str], encoding: str
) -> Iterator[tuple[int, Any]]:
    """Gives a bad row as its InvalidInput and goes on. Raises only when the rest of the file cannot be read."""
    start = content.head.decode(encoding, "replace").lstrip("\ufeff \t\r\n")
    read_json = _json_reader(start, name.lower().removesuffix(".gz").rpartition(".")[2])
    text = open_text(content.stream, encoding)
    try:
        yield from read_json(text) if read_json else csv_rows(text, known_columns)
    except UnicodeError as error:
        raise InvalidInput(f"the text is not valid {encoding} ({error})") from None


def _json_reader(start: str, suffix: str) -> Callable[[Any], Iterator[tuple[int, Any]]] | None:
    """The content decides where it can, because JSONL is often saved as `.json`, and the reverse."""
    is_named_lines = suffix in ("jsonl", "ndjson")
    first, _, rest = start.replace("\r", "\n").partition("\n")
    is_whole = not isinstance(parsed(first), str)
    if is_whole and rest.strip():
        return json_lines
    opens_document = is_whole or first.strip() in ("{", "[", "[{") or first.startswith("[")
    if is_named_lines:
        return json_document if opens_document else json_lines
    if suffix == "json" or is_whole or (start.startswith(("{", "[")) and suffix not in ("csv", "tsv")):
        return json_document
    return None
