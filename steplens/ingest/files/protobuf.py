"""Finds the exports in a file of OTLP/protobuf, which does not say whether it holds spans or log records."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from google.protobuf.message import DecodeError

from steplens.ingest.files.content import MAX_ROW_BYTES, ROW_TOO_LARGE
from steplens.ingest.otlp.split import Signal
from steplens.ingest.otlp.wire import Envelope
from steplens.schemas.errors import InvalidInput, TooLarge

_FIRST_FIELD = b"\n"
# An export opens with its first resource, and the Collector's file exporter puts a length of four bytes before that.
_OPENING = re.compile(rb"(?:[\x00-\x09].{3})?\n[\x80-\xff]{0,4}[\x01-\x7f][\n\x12]", re.S)
_SCOPE_FIELD = b"\x12"


def is_protobuf(head: bytes) -> bool:
    return _OPENING.match(head) is not None and _SCOPE_FIELD in head


def exports_in(stream: BinaryIO) -> Iterator[tuple[Signal, bytes]]:
    """Exports that were joined are one export, so a file of any size is read a resource at a time."""
    while first := stream.read(1):
        if first == _FIRST_FIELD:
            length = _read_varint(stream)
            size = sum((byte & 0x7F) << (7 * place) for place, byte in enumerate(length))
            export = first + length + _read(stream, size)
        else:
            export = _read(stream, int.from_bytes(first + _read(stream, 3)))
        yield _signal_of(export), export


def _read_varint(stream: BinaryIO) -> bytes:
    data = _read(stream, 1)
    while data[-1] & 0x80 and len(data) < 10:
        data += _read(stream, 1)
    return data


def _read(stream: BinaryIO, size: int) -> bytes:
    if size > MAX_ROW_BYTES:
        raise TooLarge(f"{ROW_TOO_LARGE}, or the OTLP/protobuf data is damaged")
    if len(data := stream.read(size)) < size:
        raise InvalidInput("the OTLP/protobuf data is cut off")
    return data


def _signal_of(export: bytes) -> Signal:
    """A span's first field is its trace id. A log record has no bytes under that number."""
    try:
        resources = Envelope.FromString(export).resource_spans
    except DecodeError:
        return "spans"
    items = (item for resource in resources for scope in resource.scope_spans for item in scope.spans)
    return "spans" if any(item.startswith(_FIRST_FIELD) for item in items) else "logs"
