"""The client's spans, which are in the console JSON of OpenTelemetry's Python SDK, as OTLP and back."""

import re
from hashlib import blake2b
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2 as otlp
from pydantic import BaseModel, Field

from steplens.schemas.attributes import ENVIRONMENT, VERSION
from steplens.schemas.jsontext import as_text, parsed
from steplens.schemas.logged import Name, Text, Time
from steplens.schemas.spans import Span
from steplens.schemas.times import from_ns, to_ns

_AS_SENT = "deepchecks.span"
"""What OTLP has no place for: free-form ids, and steps."""


class _Context(BaseModel):
    trace_id: Name = Field(min_length=1)
    span_id: Name = Field(min_length=1)


class _Status(BaseModel):
    status_code: str | None = None
    description: Text | None = None


class _Attributed(BaseModel):
    attributes: dict[str, Any] | None = None


class _Event(_Attributed):
    name: Text = ""
    timestamp: Time | None = None


class ConsoleSpan(_Attributed):
    name: Text = ""
    context: _Context
    parent_id: Name | None = None
    kind: str | None = None
    start_time: Time | None = None
    end_time: Time | None = None
    status: _Status = _Status()
    events: list[_Event] | None = None
    resource: _Attributed = _Attributed()
    steps: list[Any] | None = None


def as_otlp(spans: list[ConsoleSpan], version: str, environment: str) -> bytes:
    data = otlp.TracesData()
    resources: dict[str, otlp.ScopeSpans] = {}
    for span in spans:
        # The client's own exporter names the framework here, since console JSON has no scope.
        framework = as_text((span.attributes or {}).get("deepchecks.agent.framework"))
        if (key := as_text([span.resource.attributes, framework])) not in resources:
            group = data.resource_spans.add(resource={"attributes": _pairs(span.resource.attributes)})
            scope = "openinference.instrumentation.langchain" if framework == "langgraph" else "deepchecks"
            resources[key] = group.scope_spans.add(scope={"name": scope})
        resources[key].spans.append(_span(span, version, environment))
    return data.SerializeToString()


def _span(span: ConsoleSpan, version: str, environment: str) -> otlp.Span:
    trace_id = _id(span.context.trace_id, 16, within=version)
    as_sent = span.model_dump_json(include={"context", "parent_id", "kind", "steps"})
    labels = {VERSION: version, ENVIRONMENT: environment, _AS_SENT: as_sent}
    has_failed = (span.status.status_code or "").upper().endswith("ERROR")
    code = otlp.Status.STATUS_CODE_ERROR if has_failed else otlp.Status.STATUS_CODE_UNSET
    return otlp.Span(
        name=span.name,
        trace_id=trace_id,
        span_id=_id(span.context.span_id, 8, within=trace_id.hex()),
        parent_span_id=_id(span.parent_id, 8, within=trace_id.hex()) if span.parent_id else b"",
        start_time_unix_nano=_ns(span.start_time),
        end_time_unix_nano=_ns(span.end_time),
        attributes=_pairs((span.attributes or {}) | labels),
        events=[
            otlp.Span.Event(name=event.name, time_unix_nano=_ns(event.timestamp), attributes=_pairs(event.attributes))
            for event in span.events or ()
        ],
        status=otlp.Status(code=code, message=span.status.description or ""),
    )


def _id(given: str, size: int, within: str) -> bytes:
    """A hand-made id, such as `t1`, is unique only within its version or trace."""
    if (digits := re.fullmatch(rf"(?:0x)?([0-9a-fA-F]{{{2 * size}}})", given)) and int(digits[1], 16):
        return bytes.fromhex(digits[1])
    return blake2b(as_text([within, given]).encode(), digest_size=size).digest()


def _ns(moment: Time | None) -> int:
    return max(to_ns(moment), 0) if moment else 0


def _pairs(attributes: dict[str, Any] | None) -> list[KeyValue]:
    return [KeyValue(key=key, value=_value(value)) for key, value in (attributes or {}).items() if value is not None]


def _value(value: Any) -> AnyValue:
    match value:
        case bool():
            return AnyValue(bool_value=value)
        case int() if abs(value) < 2**63:
            return AnyValue(int_value=value)
        case float():
            return AnyValue(double_value=value)
        case list() if not any(isinstance(item, list) for item in value):
            return AnyValue(array_value=ArrayValue(values=map(_value, value)))
    return AnyValue(string_value=as_text(value))


def as_console_json(span: Span) -> dict[str, Any]:
    as_sent = parsed(span.attributes.get(_AS_SENT))
    return {
        "name": span.name,
        "context": {"trace_id": f"0x{span.trace_id}", "span_id": f"0x{span.span_id}"},
        "parent_id": f"0x{span.parent_id}" if span.parent_id else None,
        "start_time": from_ns(span.start_ns),
        "end_time": from_ns(span.end_ns),
        "status": {"status_code": "ERROR" if span.failed else "OK", "description": span.status_message or None},
        "attributes": {
            key: value for key, value in span.attributes.items() if key not in (VERSION, ENVIRONMENT, _AS_SENT)
        },
        "events": [{"name": e.name, "timestamp": from_ns(e.time_ns), "attributes": e.attributes} for e in span.events],
        "resource": {"attributes": span.resource},
    } | (as_sent if isinstance(as_sent, dict) else {})
