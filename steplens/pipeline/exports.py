"""Writes exported sessions as JSONL or CSV."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from pydantic_core import to_json

from steplens.ingest.assembly import assemble
from steplens.ingest.files.portable import write_record
from steplens.pipeline.transfer import ExportedSession
from steplens.schemas.scores import PROPERTIES, Annotation
from steplens.schemas.session import Interaction, Tool
from steplens.schemas.spreadsheet import csv_lines
from steplens.schemas.transfer import EXPORT_MARK, EXPORT_VERSION

_LINE_BYTES = 16 * 2**20
_SCORE_COLUMNS = {"": "value", "_fault": "fault", "_reason": "reason"}
_COLUMNS = (
    *("project", "session_id", "version", "environment", "id", "type", "verdict", "score"),
    *("input", "output", "action", "tool_response", "error"),
    *(f"{name}{suffix}" for name in PROPERTIES for suffix in _SCORE_COLUMNS),
    *("scores", "annotation", "annotation_reason", "full_prompt", "history", "steps", "agent", "model"),
    *("input_tokens", "output_tokens", "started_at", "ended_at", "metadata", "tools"),
    *("session_verdict", "session_score", "session_started_at"),
    *("session_annotation", "session_annotation_reason", "session_metadata"),
)


def as_jsonl(sessions: Iterable[ExportedSession]) -> Iterator[bytes]:
    """A line for each session. Telemetry that would make it too long to import goes on further lines."""
    for session in sessions:
        lines: list[list[bytes]] = [[]]
        room = _LINE_BYTES
        for record in session.records:
            text = write_record(record, for_reading=True)
            if record.is_telemetry and (room := room - len(text)) < 0:
                lines.append([])
                room = _LINE_BYTES - len(text)
            lines[-1 if record.is_telemetry else 0].append(text)
        fields = {**dict(session.rollup), "interactions": session.interactions}
        for records in lines:
            opening = to_json({EXPORT_MARK: EXPORT_VERSION, **fields}, inf_nan_mode="null")
            yield b'%s,"records":[%s]}\n' % (opening[:-1], b",".join(records))
            fields = {name: fields[name] for name in ("session_id", "project", "version")}


def as_csv(sessions: Iterable[ExportedSession]) -> Iterator[bytes]:
    """A row for each interaction. Without the byte order mark, Excel would not read it as UTF-8."""
    yield "".join(csv_lines([_COLUMNS])).encode("utf-8-sig")
    rows = (map(row.get, _COLUMNS) for session in sessions for row in _rows(session))
    yield from map(str.encode, csv_lines(rows))


def _rows(session: ExportedSession) -> Iterator[dict[str, Any]]:
    rollup, originals = session.rollup, _originals(session)
    shared = {
        "environment": rollup.environment,
        "session_verdict": rollup.verdict,
        "session_score": rollup.score,
        "session_started_at": rollup.started_at,
        "session_metadata": rollup.metadata or None,
        **_annotation("session_annotation", rollup.annotation),
    }
    tools = {tool.name: asdict(tool) for offered in _offers(originals.values()) for tool in offered}
    for each in session.interactions:
        row = dict(each) | shared | _annotation("annotation", each.annotation)
        if original := originals.get(each.id):
            row |= {name: getattr(original, name) for name in (*each.truncated, "full_prompt", "history")}
        for name in PROPERTIES:
            row |= {f"{name}{end}": getattr(each.scores.get(name), part, None) for end, part in _SCORE_COLUMNS.items()}
        custom = {name: s.value for name, s in each.scores.items() if name not in PROPERTIES and s.value is not None}
        row |= {"scores": custom or None, "steps": row["steps"] or None}
        yield row | {"tools": list(tools.values()) if tools and each.position == 0 else None}


def _originals(session: ExportedSession) -> dict[str, Interaction]:
    """Prompts and the whole of long texts are kept only in the raw records."""
    rollup = session.rollup
    found = assemble(session.records) if session.interactions and session.records else []
    own = (each for each in found if (each.session_id, each.version) == (rollup.session_id, rollup.version))
    return {interaction.id: interaction for each in own for interaction in each.interactions}


def _offers(interactions: Iterable[Interaction]) -> Iterable[Sequence[Tool]]:
    return {id(each.tools): each.tools for each in interactions}.values()


def _annotation(column: str, annotation: Annotation | None) -> dict[str, str]:
    return {column: annotation.verdict, f"{column}_reason": annotation.reason} if annotation else {}
