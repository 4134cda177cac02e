"""Writes stored telemetry as OTLP/JSON."""

import math
from base64 import b64encode
from collections.abc import Callable
from functools import cache
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

_LONG_INTEGERS = (FieldDescriptor.CPPTYPE_INT64, FieldDescriptor.CPPTYPE_UINT64)


def as_otlp_json(signal: str, payload: bytes) -> dict[str, Any] | None:
    """None when the payload has fields from a later OTLP, which JSON would lose."""
    data = (TracesData if signal == "spans" else LogsData).FromString(payload)
    size = data.ByteSize()
    data.DiscardUnknownFields()
    return _object(data) if data.ByteSize() == size else None


def _object(message: Message) -> dict[str, Any]:
    # MessageToDict writes ids as base64, and takes several times as long.
    return {field.json_name: _writer(field)(value) for field, value in message.ListFields()}


@cache
def _writer(field: Any) -> Callable[[Any], Any]:
    if field.name == "attributes":
        return lambda pairs: list(map(_attribute, pairs))
    if field.message_type:
        return lambda value: _object(value) if isinstance(value, Message) else list(map(_object, value))
    if field.type == FieldDescriptor.TYPE_BYTES:
        return bytes.hex if field.name.endswith("_id") else lambda value: b64encode(value).decode()
    if field.type == FieldDescriptor.TYPE_DOUBLE:
        return _double
    if field.cpp_type in _LONG_INTEGERS:
        return str
    return lambda value: value if isinstance(value, str | int) else list(value)


def _attribute(pair: Any) -> dict[str, Any]:
    key, text = pair.key, pair.value.string_value
    return {"key": key, "value": {"stringValue": text}} if key and text else _object(pair)


def _double(value: float) -> float | str:
    return value if math.isfinite(value) else "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
