"""Builds sessions from a set of spans and log records."""

from collections.abc import Iterable

from steplens.ingest.telemetry.diagnosis import diagnose
from steplens.ingest.telemetry.labels import add_labels
from steplens.ingest.telemetry.logged_spans import add_fallbacks, add_logged
from steplens.ingest.telemetry.model_calls import distinct_calls
from steplens.ingest.telemetry.timeline import interactions_of
from steplens.ingest.telemetry.tree import Node, nodes_by_session
from steplens.schemas.attributes import VERSION
from steplens.schemas.jsontext import as_text
from steplens.schemas.session import Session
from steplens.schemas.spans import Event, Span


def assemble_spans(spans: Iterable[Span], logs: Iterable[tuple[str, Event]]) -> list[Session]:
    """The sessions that these spans make up, earliest first. Their order and repeats make no difference."""
    sessions = nodes_by_session(spans, logs)
    return [_session(session_id, own) for session_id, nodes in sessions.items() for own in _by_version(nodes)]


def _by_version(nodes: list[Node]) -> Iterable[list[Node]]:
    """One id that was logged under two explicit versions is two sessions. A trace has the first that it names."""
    versions: dict[str, str] = {}
    for node in nodes:
        if VERSION in node.attributes:
            versions.setdefault(node.span.trace_id, as_text(node.attributes[VERSION]))
    if len(set(versions.values())) < 2:
        return [nodes]
    first = next(iter(versions.values()))
    groups: dict[str, list[Node]] = {}
    for node in nodes:
        groups.setdefault(versions.get(node.span.trace_id, first), []).append(node)
    return groups.values()


def _session(session_id: str, nodes: list[Node]) -> Session:
    calls, usage = distinct_calls(nodes)
    start_ns = next((node.span.start_ns for node in nodes if node.span.start_ns), 0)
    session = Session(
        session_id=session_id,
        interactions=interactions_of(nodes, calls),
        usage=usage,
        start_ns=start_ns,
        end_ns=max(start_ns, *[node.span.end_ns for node in nodes]),
        span_count=len(nodes),
        trace_ids=list({node.span.trace_id: None for node in nodes}),
    )
    add_labels(session, nodes)
    add_logged(session, nodes)
    add_fallbacks(session, nodes)
    session.diagnoses = list(diagnose(session, nodes, calls))
    for node in nodes:
        node.release()
    return session
