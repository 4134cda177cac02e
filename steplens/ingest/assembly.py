"""Builds sessions from the raw records of one project."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from steplens.ingest.logged import assemble_logged
from steplens.ingest.otlp.decode import decode_logs, decode_spans
from steplens.ingest.telemetry.assembly import assemble_spans
from steplens.ingest.telemetry.naming import named_sessions
from steplens.schemas.logged import LoggedSession
from steplens.schemas.records import Record
from steplens.schemas.session import Session
from steplens.schemas.spans import Event, Span
from steplens.schemas.times import LATEST_NS


def names_in(record: Record) -> set[str]:
    """The trace and session ids that a record bears on. Records that share one are assembled together."""
    return {record.key, *named_sessions(record.payload)} if record.kind == "spans" else {record.key}


def assemble(records: Sequence[Record]) -> list[Session]:
    """Assemble records that are in order of arrival. That order matters only to sessions logged as JSON."""
    sessions = {(each.session_id, each.version): each for each in assemble_spans(*telemetry_in(records))}
    traced_versions = dict(sessions.keys())
    for key, parts in logged_parts(records, traced_versions).items():
        logged = assemble_logged([part for _, part in parts])
        logged.version = key[1]
        if key in sessions:
            _absorb(sessions[key], logged)
        elif logged.interactions or not any(part.removed_interactions for _, part in parts):
            logged.start_ns = logged.start_ns or parts[0][0]
            sessions[key] = logged
    for session in sessions.values():
        session.project = records[0].project
        session.start_ns = session.start_ns if 0 < session.start_ns <= LATEST_NS else records[0].revision
        session.end_ns = session.end_ns if session.start_ns <= session.end_ns <= LATEST_NS else session.start_ns
    return list(sessions.values())


def telemetry_in(records: Sequence[Record]) -> tuple[list[Span], list[tuple[str, Event]]]:
    """The spans, and the log records with the ids of their spans."""
    spans = [span for record in records if record.kind == "spans" for span in decode_spans(record.payload)]
    return spans, [log for record in records if record.kind == "logs" for log in decode_logs(record.payload)]


def logged_parts(
    records: Iterable[Record], traced_versions: dict[str, str]
) -> dict[tuple[str, str], list[tuple[int, LoggedSession]]]:
    """Group parts, with their arrival times, by session and version. One that names no version continues the last."""
    logged = [(r.revision, LoggedSession.model_validate_json(r.payload)) for r in records if r.kind == "session"]
    versions = traced_versions | {part.session_id: part.version for _, part in reversed(logged) if part.version}
    parts = defaultdict(list)
    for arrival, part in logged:
        versions[part.session_id] = part.version or versions.get(part.session_id, "")
        parts[part.session_id, versions[part.session_id]].append((arrival, part))
    return parts


def _absorb(traced: Session, logged: Session) -> None:
    """Add what was logged as JSON to the session that telemetry describes."""
    if traced.interactions:
        last = traced.interactions[-1]
        for interaction in logged.interactions:
            interaction.turn += last.turn
            interaction.model_call += last.model_call
    traced.interactions += logged.interactions
    traced.usage += logged.usage
    traced.metadata |= logged.metadata
    traced.environment = logged.environment or traced.environment
    traced.annotation = logged.annotation
    traced.end_ns = max(traced.end_ns, logged.end_ns)
