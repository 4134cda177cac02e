"""Looser readings of the OTLP schema, so that one bad span cannot make a whole export unreadable."""

from collections.abc import Callable
from typing import Any

from google.protobuf.descriptor import Descriptor, FileDescriptor
from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

_FILES: list[FileDescriptor] = [module.DESCRIPTOR for module in (common_pb2, resource_pb2, trace_pb2, logs_pb2)]


def _pool_with_bytes(where: Callable[[FieldDescriptorProto], bool]) -> DescriptorPool:
    def loosen(message: DescriptorProto) -> None:
        for field in filter(where, message.field):
            field.type = FieldDescriptorProto.TYPE_BYTES
            field.ClearField("type_name")
        for nested in message.nested_type:
            loosen(nested)

    pool = DescriptorPool()
    for file in _FILES:
        proto = FileDescriptorProto.FromString(file.serialized_pb)
        for message in proto.message_type:
            loosen(message)
        pool.Add(proto)
    return pool


_SHALLOW = _pool_with_bytes(lambda field: field.name in ("resource", "scope", "spans"))
_UNCHECKED_TEXT = _pool_with_bytes(lambda field: field.type == FieldDescriptorProto.TYPE_STRING)

Envelope: Any = GetMessageClass(_SHALLOW.FindMessageTypeByName(trace_pb2.TracesData.DESCRIPTOR.full_name))
"""An export whose resources, scopes and items stay bytes. Traces and logs number these fields alike."""


def parse_mending_text[Parsed: Message](kind: type[Parsed], data: bytes) -> tuple[Parsed, bytes]:
    """The message and its bytes, with broken UTF-8 (such as half an emoji) replaced."""
    try:
        return kind.FromString(data), data
    except DecodeError:
        loose = GetMessageClass(_UNCHECKED_TEXT.FindMessageTypeByName(kind.DESCRIPTOR.full_name)).FromString(data)
        _mend(loose, kind.DESCRIPTOR)
        data = loose.SerializeToString()
        return kind.FromString(data), data


def _mend(message: Message, schema: Descriptor | Any) -> None:
    for field, value in message.ListFields():
        declared = schema.fields_by_name[field.name]
        if declared.message_type:
            for child in [value] if isinstance(value, Message) else value:
                _mend(child, declared.message_type)
        elif declared.type == FieldDescriptorProto.TYPE_STRING and isinstance(value, bytes):
            setattr(message, field.name, value.decode(errors="replace").encode())
