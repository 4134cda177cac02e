"""Builds sessions from a set of spans and log records."""

from collections.abc import Iterable

from steplens.ingest.telemetry.diagnosis import diagnose
from steplens.ingest.telemetry.labels import add_labels
from steplens.ingest.telemetry.logged_spans import add_fallbacks, add_logged
from steplens.ingest.telemetry.model_calls import distinct_calls
from steplens.ingest.telemetry.timeline import interactions_of
from steplens.ingest.telemetry.tree import Node, nodes_by_session
from steplens.schemas.session import Session
from steplens.schemas.spans import Event, Span


def assemble_spans(spans: Iterable[Span], logs: Iterable[tuple[str, Event]]) -> list[Session]:
    """The sessions that these spans make up, earliest first. Their order and repeats make no difference."""
    return [_session(session_id, nodes) for session_id, nodes in nodes_by_session(spans, logs).items()]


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
