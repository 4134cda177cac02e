"""Reads the spans and log records that raw records hold."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import Status, TracesData

from steplens.schemas.spans import Event, Span


def decode_spans(payload: bytes) -> Iterator[Span]:
    for resource_spans in TracesData.FromString(payload).resource_spans:
        resource = decode_attributes(resource_spans.resource.attributes)
        for scope_spans in resource_spans.scope_spans:
            scope = scope_spans.scope.name
            for span in scope_spans.spans:
                yield Span(
                    trace_id=span.trace_id.hex(),
                    span_id=span.span_id.hex(),
                    parent_id=span.parent_span_id.hex(),
                    name=span.name,
                    start_ns=span.start_time_unix_nano,
                    end_ns=span.end_time_unix_nano,
                    failed=span.status.code == Status.STATUS_CODE_ERROR,
                    status_message=span.status.message,
                    scope=scope,
                    attributes=decode_attributes(span.attributes),
                    dropped_attributes=span.dropped_attributes_count,
                    events=[Event(e.name, e.time_unix_nano, decode_attributes(e.attributes)) for e in span.events],
                    resource=resource,
                )


def decode_logs(payload: bytes) -> Iterator[tuple[str, Event]]:
    """Each log record, with the id of its span."""
    for resource_logs in LogsData.FromString(payload).resource_logs:
        for scope_logs in resource_logs.scope_logs:
            for log in scope_logs.log_records:
                attributes = decode_attributes(log.attributes)
                name = log.event_name or str(attributes.get("event.name", ""))
                time_ns = log.time_unix_nano or log.observed_time_unix_nano
                yield log.span_id.hex(), Event(name, time_ns, attributes, decode_value(log.body))


def decode_attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    # Nearly every value is a string, and trying that first halves the time.
    return {pair.key: pair.value.string_value or decode_value(pair.value) for pair in pairs}


def decode_value(value: AnyValue) -> Any:
    match kind := value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [decode_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return decode_attributes(value.kvlist_value.values)
        case "bytes_value":
            return b64encode(value.bytes_value).decode()
        case _:
            return getattr(value, kind)
