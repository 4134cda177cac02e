"""What travels between servers and files."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from steplens.schemas.filters import Filter, SessionSort
from steplens.schemas.logged import Name, Strict
from steplens.schemas.records import Record

EXPORT_MARK = "steplens_export"
"""The key that marks a line of an export. Its value is the version of the format."""
EXPORT_VERSION = 1

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
ExportFormat = Literal["jsonl", "csv"]


class ExportQuery(Filter):
    format: ExportFormat = "jsonl"
    sort: SessionSort = "-started_at"
    limit: int | None = Field(None, ge=1, description="All matching sessions when absent.")


class PortableRecord(Strict):
    kind: Literal["session", "feedback", "spans", "logs"]
    project: Name | None = None
    origin: Digest | None = Field(None, description="The digest of the stored record that this is a copy of.")
    data: dict[str, Any] | str = Field(description="An object, or for telemetry OTLP/JSON or base64 of OTLP/protobuf.")


@dataclass(slots=True)
class CopiedRecord(Record):
    origin: str | None = None


class Imported(BaseModel):
    """The data is on disk."""

    stored: int
    known: int = Field(description="Records that the project already had.")


def digest_of(payload: bytes) -> str:
    return sha256(payload).hexdigest()[:32]
