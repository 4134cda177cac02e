"""Turns OTLP/JSON into OTLP/protobuf. Protobuf's own parser reads ids as base64, not hex, and is far slower."""

from base64 import b64decode
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from steplens.schemas.errors import InvalidInput
from steplens.schemas.jsontext import loads

Reader = Callable[[Any], Any]
_MALFORMED = (ValueError, TypeError, AttributeError, OverflowError, RecursionError)


def as_protobuf(signal: str, body: bytes | dict[str, Any], problems: list[str]) -> bytes:
    """An item that cannot be read is left out, and its cause is added to `problems`. A parsed body is used up."""
    data = TracesData() if signal == "spans" else LogsData()
    try:
        for raw_item, items, field in _items(body if isinstance(body, dict) else loads(body), data, depth=3):
            try:
                items.add(**_fields(field.message_type, raw_item))
            except _MALFORMED as error:
                problems.append(f"one of `{field.json_name}` cannot be read: {error}")
    except _MALFORMED as error:
        raise InvalidInput(f"the body is not an OTLP/JSON export: {error}") from None
    return data.SerializeToString()


def _items(raw: Any, message: Any, depth: int) -> Iterator[tuple[Any, Any, Any]]:
    """Fill in resources and scopes, and yield each span or log record with the list and field that it belongs in."""
    field = next(field for field in message.DESCRIPTOR.fields if field.is_repeated)
    entries = (raw.pop(field.json_name, None) or raw.pop(field.name, None) or []) if isinstance(raw, dict) else None
    if not isinstance(entries, list):
        raise TypeError(f"expected an object with a list in `{field.json_name}`")
    message.MergeFrom(type(message)(**_fields(message.DESCRIPTOR, raw)))
    children = getattr(message, field.name)
    for entry in entries:
        yield from _items(entry, children.add(), depth - 1) if depth > 1 else [(entry, children, field)]


def _fields(schema: Any, raw: dict[str, Any]) -> dict[str, Any]:
    """The arguments that build a message. Unknown fields are ignored, as OTLP requires."""
    readers = _readers(schema)
    return {
        found[0]: found[1](value) for key, value in raw.items() if value is not None and (found := readers.get(key))
    }


@cache
def _readers(schema: Any) -> dict[str, tuple[str, Reader]]:
    return {key: (field.name, _reader(field)) for field in schema.fields for key in (field.name, field.json_name)}


def _reader(field: Any) -> Reader:
    if field.message_type:
        read = _pair if field.message_type is KeyValue.DESCRIPTOR else partial(_fields, field.message_type)
        return (lambda values: list(map(read, values))) if field.is_repeated else read
    if field.type == FieldDescriptor.TYPE_BYTES:
        return bytes.fromhex if field.name.endswith("_id") else b64decode
    if field.type == FieldDescriptor.TYPE_DOUBLE:
        return float
    is_as_written = field.type in (FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_BOOL, FieldDescriptor.TYPE_ENUM)
    return (lambda value: value) if is_as_written else int


def _pair(raw: dict[str, Any]) -> dict[str, Any]:
    value = raw.get("value") or {}
    if (text := value.get("stringValue")) is None:
        if abs(int(value.get("intValue") or 0)) < 2**63:
            return _fields(KeyValue.DESCRIPTOR, raw)
        text = str(value["intValue"])  # protobuf has no room for it, and its digits must not be lost
    return {"key": raw.get("key"), "value": {"string_value": text}}
