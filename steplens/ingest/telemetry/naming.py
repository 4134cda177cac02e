"""Which session a span names."""

from typing import Any

from google.protobuf import text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message_factory import GetMessages
from opentelemetry.proto.common.v1.common_pb2 import AnyValue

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

# On the wire, OTLP's key-value pairs are also a protobuf map, in which a key is found without reading the others.
_SCHEMA = """
name: "naming.proto" syntax: "proto3"
message_type { name: "Export" field { name: "groups" number: 1 label: LABEL_REPEATED type_name: "Group" } }
message_type {
  name: "Group"
  field { name: "resource" number: 1 label: LABEL_OPTIONAL type_name: "Resource" }
  field { name: "scopes" number: 2 label: LABEL_REPEATED type_name: "Scope" }
}
message_type { name: "Scope" field { name: "spans" number: 2 label: LABEL_REPEATED type_name: "Span" } }
message_type { name: "Resource" field { name: "attributes" number: 1 label: LABEL_REPEATED type_name: "Entry" } }
message_type { name: "Span" field { name: "attributes" number: 9 label: LABEL_REPEATED type_name: "Entry" } }
message_type {
  name: "Entry" options { map_entry: true }
  field { name: "key" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING }
  field { name: "value" number: 2 label: LABEL_OPTIONAL type: TYPE_BYTES }
}
"""
_Export: Any = GetMessages([text_format.Parse(_SCHEMA, FileDescriptorProto())])["Export"]


def session_named_by(attributes: dict[str, Any]) -> str:
    for key in SESSION_KEYS:
        if key in attributes and (session_id := _as_id(attributes[key])):
            return session_id
    return ""


def named_sessions(payload: bytes) -> set[str]:
    """Every session id that the spans of a TracesData payload, or their resources, name."""
    values = set()
    for group in _Export.FromString(payload).groups:
        for holder in [group.resource, *(span for scope in group.scopes for span in scope.spans)]:
            attributes = holder.attributes
            for key in filter(attributes.__contains__, SESSION_KEYS):
                values.add(attributes[key])
    return {_as_id(decode_value(AnyValue.FromString(value))) for value in values} - {""}


def _as_id(value: Any) -> str:
    return value if isinstance(value, str) else str(value) if type(value) is int else ""
