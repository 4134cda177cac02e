"""Splits an OTLP export into one raw record for each trace, without reading any span's attributes."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Literal

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from steplens.ingest.otlp.json import as_protobuf
from steplens.ingest.otlp.wire import Envelope, parse_mending_text
from steplens.schemas.errors import InvalidInput
from steplens.schemas.logged import MAX_NAME_LENGTH
from steplens.schemas.records import DEFAULT_PROJECT, Record

Signal = Literal["spans", "logs"]
PROJECT_ATTRIBUTE = "openinference.project.name"


@dataclass(slots=True)
class Export:
    records: list[Record] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """The cause for each span or log record that was left out."""


def split_export(
    signal: Signal, body: bytes | dict[str, Any], project: str | None = None, *, is_json: bool = False
) -> Export:
    """`body` is OTLP/protobuf, the text of OTLP/JSON if `is_json`, or OTLP/JSON that is already parsed."""
    export = Export()
    if is_json or isinstance(body, dict):
        body = as_protobuf(signal, body, export.problems)
    try:
        for group in Envelope.FromString(body).resource_spans:
            _split_resource(signal, group, project, export)
    except DecodeError as error:
        raise InvalidInput(f"the body is not an OTLP/protobuf export: {error}") from None
    return export


def _split_resource(signal: Signal, group: Any, project: str | None, export: Export) -> None:
    resource, resource_bytes = parse_mending_text(Resource, group.resource)
    named = (pair.value.string_value for pair in resource.attributes if pair.key == PROJECT_ATTRIBUTE)
    project = project or next(named, "")[:MAX_NAME_LENGTH] or DEFAULT_PROJECT
    scopes_by_trace: dict[bytes, list[dict[str, Any]]] = defaultdict(list)
    for scoped in group.scope_spans:
        _, scope = parse_mending_text(InstrumentationScope, scoped.scope)
        for trace_id, items in _by_trace(signal, scoped.spans, export.problems).items():
            scopes_by_trace[trace_id].append({"scope": scope, "spans": items, "schema_url": scoped.schema_url})
    for trace_id, scopes in scopes_by_trace.items():
        content = {"resource": resource_bytes, "scope_spans": scopes, "schema_url": group.schema_url}
        span_count = sum(len(scope["spans"]) for scope in scopes) if signal == "spans" else 0
        payload = Envelope(resource_spans=[content]).SerializeToString()
        export.records.append(Record(project, signal, trace_id.hex(), payload, span_count))


def _by_trace(signal: Signal, items: list[bytes], problems: list[str]) -> dict[bytes, list[bytes]]:
    kind: Any = Span if signal == "spans" else LogRecord
    noun = "span" if signal == "spans" else "log record"
    traces: dict[bytes, list[bytes]] = defaultdict(list)
    for data in items:
        try:
            item, data = parse_mending_text(kind, data)
        except DecodeError:
            problems.append(f"a {noun} is corrupt, or nested more than 100 levels deep")
            continue
        trace_id, span_id = item.trace_id, item.span_id
        if len(trace_id) == 16 and len(span_id) == 8 and any(trace_id) and any(span_id):
            traces[trace_id].append(data)
        else:
            name = f" {item.name[:100]!r}" if signal == "spans" else ""
            problems.append(f"the {noun}{name} needs a 16-byte trace id and an 8-byte span id, neither all zero")
    return traces
