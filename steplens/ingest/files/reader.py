"""From a file of any supported kind to raw records."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, BinaryIO

from steplens.ingest.files.content import Content, encoding_of, open_content
from steplens.ingest.files.fields import COLUMNS
from steplens.ingest.files.portable import read_records
from steplens.ingest.files.protobuf import exports_in, is_protobuf
from steplens.ingest.files.rows import rows_and_problems
from steplens.ingest.files.sessions import SessionReader
from steplens.ingest.files.spelling import DateOrder
from steplens.ingest.files.spool import Spool
from steplens.ingest.files.transcripts import answers
from steplens.ingest.intake import session_record
from steplens.ingest.otlp.split import Export, Signal, split_export
from steplens.schemas.errors import InvalidInput, Unavailable
from steplens.schemas.records import DEFAULT_PROJECT, Record
from steplens.schemas.transfer import EXPORT_MARK, EXPORT_VERSION

_SIGNALS: dict[str, Signal] = {
    "resourceSpans": "spans",
    "resource_spans": "spans",
    "resourceLogs": "logs",
    "resource_logs": "logs",
}
_WRAPPERS = ("sessions", "conversations", "items", "data")
_CONTENT_KEYS = frozenset({"messages", "interactions", "role", "input", "output", "action"})


@dataclass(slots=True, frozen=True)
class ReadOptions:
    project: str | None = None
    """Overrides the projects that the file names."""
    encoding: str | None = None
    date_order: DateOrder | None = None


@dataclass(slots=True)
class Entry:
    """Records that are stored together."""

    place: str
    records: Sequence[Record]


@dataclass(slots=True)
class Problem:
    """Something that was left out."""

    place: str
    cause: str


@dataclass(slots=True)
class Note:
    """Something that was assumed."""

    place: str
    text: str


Found = Entry | Problem | Note


def read_file(stream: BinaryIO, name: str, options: ReadOptions) -> Iterator[Found]:
    """Memory holds one row or session at a time. Whatever is wrong with the file is given as a Problem."""
    is_empty = True
    try:
        content = open_content(stream)
        for found in (_read_protobuf if is_protobuf(content.head) else _read_text)(content, name, options):
            is_empty = is_empty and isinstance(found, Note)
            yield found
        if is_empty:
            yield Problem(name, "it holds no sessions")
    except InvalidInput as error:
        yield Problem(name, str(error))
    except sqlite3.OperationalError as error:
        raise Unavailable(f"{name}: cannot use a temporary file ({error}); set TMPDIR to a disk with room") from None


def _read_protobuf(content: Content, name: str, options: ReadOptions) -> Iterator[Found]:
    for number, (signal, body) in enumerate(exports_in(content.stream), 1):
        place = f"{name}, export {number}"
        try:
            yield from _telemetry(place, split_export(signal, body, options.project))
        except InvalidInput as error:
            yield Problem(place, str(error))


def _read_text(content: Content, name: str, options: ReadOptions) -> Iterator[Found]:
    encoding = options.encoding or encoding_of(content.head)
    if not (options.encoding or encoding.lower().startswith("utf")):
        yield Note(name, f"read as {encoding}; if its letters come out wrong, pass --encoding")
    with closing(Spool()) as spool:
        sessions, line = SessionReader(spool, options.date_order), 0
        try:
            for line, row in _paired(rows_and_problems(content, name, COLUMNS, encoding)):
                for place, item in _unwrapped(f"{name}, line {line}", row):
                    try:
                        yield from _read_row(place, line, item, sessions, options.project)
                    except InvalidInput as error:
                        yield Problem(place, str(error))
        except InvalidInput as error:
            yield Problem(f"{name}, after line {line}" if line else name, str(error))
        for line, session in sessions.gathered():
            place = f"{name}, line {line}"
            if isinstance(session, InvalidInput):
                yield Problem(place, str(session))
            else:
                yield Entry(place, [session_record(session, options.project)])
    if sessions.fields.unknown:
        yield Note(name, f"kept as metadata: {', '.join(list(sessions.fields.unknown)[:20])}")


def _paired(rows: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """Joins a request with the response in the next row."""
    held: list[tuple[int, Any]] = []
    try:
        for line, row in rows:
            if held and answers(row, held[0][1]):
                held[0][1]["response"] = row
            else:
                yield from held
                held = [(line, row)]
    except InvalidInput:
        yield from held
        raise
    yield from held


def _unwrapped(place: str, row: Any) -> list[tuple[str, Any]]:
    """The rows in an object that only wraps them, or in a line that is an array of sessions."""
    rows = None
    if isinstance(row, dict) and _CONTENT_KEYS.isdisjoint(row):
        rows = next((row[key] for key in _WRAPPERS if isinstance(row.get(key), list)), None)
    elif isinstance(row, list) and any(isinstance(i, dict) and i.keys() & {"messages", "interactions"} for i in row):
        rows = row
    return [(place, row)] if rows is None else [(f"{place}, item {n}", item) for n, item in enumerate(rows, 1)]


def _read_row(place: str, line: int, row: Any, sessions: SessionReader, project: str | None) -> Iterator[Found]:
    if isinstance(row, InvalidInput):
        raise row
    keys = row.keys() if isinstance(row, dict) else set()
    if EXPORT_MARK in keys:
        if row[EXPORT_MARK] != EXPORT_VERSION:
            raise InvalidInput("it was exported by a later version of steplens")
        named = row.get("project")
        project = project or (named if isinstance(named, str) else DEFAULT_PROJECT)
        yield Entry(place, read_records(row.get("records"), project))
    elif not keys.isdisjoint(_SIGNALS):
        for signal in sorted({_SIGNALS[key] for key in keys & _SIGNALS.keys()}):
            yield from _telemetry(place, split_export(signal, row, project))
    elif "resourceMetrics" not in keys and (session := sessions.read(line, row)):
        yield Entry(place, [session_record(session, project)])


def _telemetry(place: str, export: Export) -> Iterator[Found]:
    yield from (Entry(place, [record]) for record in export.records)
    yield from (Problem(place, cause) for cause in export.problems)
