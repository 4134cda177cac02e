"""Turns OTLP/JSON into OTLP/protobuf. It differs from protobuf's own JSON in writing ids as hex."""

from collections.abc import Iterator
from typing import Any

from google.protobuf.json_format import ParseDict, ParseError
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord, LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import Span, TracesData
from pydantic.alias_generators import to_snake

from steplens.schemas.errors import InvalidInput
from steplens.schemas.jsontext import loads

_ID_FIELDS = {"trace_id": "traceId", "span_id": "spanId", "parent_span_id": "parentSpanId"}
_MALFORMED = (ParseError, ValueError, TypeError, AttributeError, OverflowError)


def traces_from_json(body: bytes, problems: list[str] | None = None) -> bytes:
    """A span that cannot be read is left out, and its cause is added to `problems`."""
    return _convert(TracesData(), ("resourceSpans", "scopeSpans", "spans"), body, problems)


def logs_from_json(body: bytes, problems: list[str] | None = None) -> bytes:
    return _convert(LogsData(), ("resourceLogs", "scopeLogs", "logRecords"), body, problems)


def _convert(
    data: TracesData | LogsData, levels: tuple[str, str, str], body: bytes, problems: list[str] | None
) -> bytes:
    resources, scopes, items = levels
    try:
        for raw_resource, resource in _children(loads(body), data, resources):
            for raw_scope, scope in _children(raw_resource, resource, scopes):
                for raw_item, item in _children(raw_scope, scope, items):
                    try:
                        _fill(raw_item, item)
                    except _MALFORMED as error:
                        del getattr(scope, to_snake(items))[-1]
                        if problems is not None:
                            problems.append(f"one of `{items}` cannot be read: {error}")
                ParseDict(raw_scope, scope, ignore_unknown_fields=True)
            ParseDict(raw_resource, resource, ignore_unknown_fields=True)
    except _MALFORMED as error:
        raise InvalidInput(f"the body is not an OTLP/JSON export: {error}") from None
    return data.SerializeToString()


def _children(raw: Any, message: Any, name: str) -> Iterator[tuple[Any, Any]]:
    """Take a list out of its JSON parent, and pair each entry with a new protobuf child."""
    field = to_snake(name)
    entries = raw.pop(name, None) or raw.pop(field, None) or [] if isinstance(raw, dict) else None
    if not isinstance(entries, list):
        raise TypeError(f"expected an object with a list in `{name}`")
    return ((entry, getattr(message, field).add()) for entry in entries)


def _fill(raw: dict[str, Any], item: Span | LogRecord | Span.Link) -> None:
    for field, name in _ID_FIELDS.items():
        if value := raw.pop(name, None) or raw.pop(field, None):
            setattr(item, field, bytes.fromhex(value))
    for pair in raw.pop("attributes", None) or ():
        # ParseDict is written in Python, and thirty times slower than setting the usual string directly.
        match pair:
            case {"key": str(key), "value": {"stringValue": str(text)}}:
                item.attributes.add(key=key).value.string_value = text
            case {"key": str(key), "value": {"intValue": int() | str() as number}} if abs(int(number)) >= 2**63:
                item.attributes.add(key=key).value.string_value = str(number)
            case _:
                ParseDict(pair, item.attributes.add(), ignore_unknown_fields=True)
    if isinstance(item, Span):
        for raw_link in raw.pop("links", None) or ():
            _fill(raw_link, item.links.add())
    ParseDict(raw, item, ignore_unknown_fields=True)
