"""Masks the texts inside records and documents, and leaves their structure and ids as they are."""

import re
from collections.abc import Callable
from dataclasses import replace
from hashlib import shake_256
from typing import Annotated, Any

from google.protobuf.message import Message
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
from pydantic import BaseModel, Field, field_validator
from pydantic_core import from_json, to_json
from pydantic_settings import NoDecode, SettingsConfigDict

from steplens.schemas.records import Record
from steplens.settings import FromEnvironment
from steplens.storage.masking.credentials import introduction, may_hold_credential, without_credentials
from steplens.storage.masking.personal import PersonalData

# Fields of a session, an interaction, a feedback, a case or a result that steplens itself looks up or parses.
_OWN_FIELDS = {
    *("id", "session_id", "interaction_id", "case_id", "removed_interactions", "first_failure", "basis", "case_key"),
    *("type", "source", "verdict", "version", "environment", "model", "started_at", "ended_at"),
    *("input_tokens", "output_tokens", "number", "repetition"),
}
_OWN_ATTRIBUTE = re.compile(r"(session|conversation|thread)[._]?id$|^service\.version$", re.IGNORECASE)
_COUNT_ATTRIBUTE = re.compile(r"token|usage", re.IGNORECASE)
_TEXT_FIELDS = ("string_value", "bytes_value", "name", "message")


class MaskSettings(FromEnvironment):
    model_config = SettingsConfigDict(env_prefix="STEPLENS_MASK_")

    credentials: bool = True
    patterns: Annotated[list[str], NoDecode] = Field(default_factory=list)
    """Regular expressions, or names of ready-made ones: a JSON array, or one to a line."""

    @field_validator("patterns", mode="before")
    @classmethod
    def _listed(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        return from_json(given) if re.match(r'\s*\[\s*["\]]', given) else list(filter(None, given.splitlines()))


class Masker:
    """A text's mask depends on that text and the salt alone, so it is the same however the text arrives."""

    def __init__(self, settings: MaskSettings, salt: Callable[[], bytes]) -> None:
        self._salt = salt
        self._masks_credentials = settings.credentials
        self._personal = PersonalData(settings.patterns, self._digest) if settings.patterns else None

    def record(self, record: Record) -> Record:
        if not record.payload or not self._is_suspect(record.payload):
            return record
        if not record.is_telemetry:
            return replace(record, payload=self.document(record.payload))
        message = (TracesData if record.kind == "spans" else LogsData).FromString(record.payload)
        return replace(record, payload=message.SerializeToString()) if self._mask_message(message) else record

    def document(self, document: bytes) -> bytes:
        """A JSON object."""
        if not self._is_suspect(document):
            return document
        fields = from_json(document)
        masked = self._fields(fields)
        return document if masked == fields else to_json(masked)

    def model[Model: BaseModel](self, given: Model) -> Model:
        document = given.model_dump_json().encode()
        masked = self.document(document)
        return given if masked is document else type(given).model_validate_json(masked)

    def value(self, value: Any) -> Any:
        """Anything that JSON can hold."""
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, dict):
            return {self._text(name): self._field(name, item) for name, item in value.items()}
        if isinstance(value, list):
            return list(map(self.value, value))
        if self._personal and type(value) is int:
            masked = self._personal.masked(str(value))
            return int(masked) if masked.lstrip("-").isdigit() else masked
        return value

    def _field(self, name: str, value: Any) -> Any:
        if isinstance(value, str) and (before := introduction(name)):
            value = self._without_credentials(before + value).removeprefix(before)
        return self.value(value)

    def _is_suspect(self, payload: bytes) -> bool:
        return bool(self._personal) or (self._masks_credentials and may_hold_credential(payload))

    def _fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        masked = dict(fields)
        for name in fields.keys() - _OWN_FIELDS:
            masked[name] = list(map(self._fields, fields[name])) if name == "interactions" else self.value(fields[name])
        return masked

    def _mask_message(self, message: Message) -> bool:
        """Whether it changed."""
        if isinstance(message, KeyValue) and _OWN_ATTRIBUTE.search(message.key):
            return False
        if isinstance(message, KeyValue) and introduction(message.key) and (given := message.value.string_value):
            message.value.string_value = self._field(message.key, given)
            return bool(message.value.string_value != given)
        if isinstance(message, KeyValue) and message.value.int_value and _COUNT_ATTRIBUTE.search(message.key):
            return False
        has_changed = False
        for field, value in message.ListFields():
            if field.message_type:
                for child in [value] if isinstance(value, Message) else value:
                    if self._is_suspect(child.SerializeToString()):
                        has_changed |= self._mask_message(child)
            elif field.name in _TEXT_FIELDS:
                masked = self._text(value) if isinstance(value, str) else self._bytes(value)
                if masked != value:
                    setattr(message, field.name, masked)
                    has_changed = True
            elif field.name == "int_value" and (number := self.value(value)) != value:
                fits = isinstance(number, int) and abs(number) < 2**63
                setattr(message, *(("int_value", number) if fits else ("string_value", str(number))))
                has_changed = True
        return has_changed

    def _text(self, text: str) -> str:
        text = self._without_credentials(text)
        return self._personal.masked(text) if self._personal else text

    def _without_credentials(self, text: str) -> str:
        return self._bytes(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def _bytes(self, data: bytes) -> bytes:
        return without_credentials(data, self._digest) if self._masks_credentials else data

    def _digest(self, secret: bytes, digits: int) -> str:
        return shake_256(self._salt() + secret).hexdigest(digits)[:digits].upper()
