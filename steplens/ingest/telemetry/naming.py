"""Which session a span names."""

from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from steplens.ingest.otlp.decode import decode_value
from steplens.schemas.attributes import SESSION_ID

SESSION_KEYS = (
    SESSION_ID,
    "langfuse.session.id",
    "traceloop.association.properties.session_id",
    "ai.telemetry.metadata.sessionId",
    "ai.telemetry.metadata.session_id",
    "ai.settings.context.sessionId",
    "ai.settings.context.session_id",
    "langsmith.metadata.session_id",
    "session_id",
    "gen_ai.conversation.id",
    "gcp.vertex.agent.session_id",
    "traceloop.association.properties.thread_id",
    "langsmith.metadata.thread_id",
)
"""In order of precedence: what the application sets comes before what a framework may make up."""

_KEYS = frozenset(SESSION_KEYS)


def session_named_by(attributes: dict[str, Any]) -> str:
    for key in SESSION_KEYS:
        if key in attributes and (session_id := _as_id(attributes[key])):
            return session_id
    return ""


def named_sessions(payload: bytes) -> set[str]:
    """Every session id that the spans of a TracesData payload, or their resources, name."""
    values = []
    for resource_spans in TracesData.FromString(payload).resource_spans:
        values += [pair.value for pair in resource_spans.resource.attributes if pair.key in _KEYS]
        for scope_spans in resource_spans.scope_spans:
            values += [pair.value for span in scope_spans.spans for pair in span.attributes if pair.key in _KEYS]
    return {value.string_value or _as_id(decode_value(value)) for value in values} - {""}


def _as_id(value: Any) -> str:
    return value if isinstance(value, str) else str(value) if type(value) is int else ""
