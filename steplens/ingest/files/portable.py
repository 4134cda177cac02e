"""Raw records as JSON, in an export or on their way to a server."""

import binascii
from base64 import b64decode, b64encode
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from steplens.ingest.intake import check_session, feedback_record, session_record
from steplens.ingest.otlp.readable import as_otlp_json
from steplens.ingest.otlp.split import split_export
from steplens.schemas.errors import InvalidInput, describe_problems
from steplens.schemas.feedback import Feedback
from steplens.schemas.records import DEFAULT_PROJECT, Record
from steplens.schemas.transfer import CopiedRecord, PortableRecord


def write_record(record: Record, *, for_reading: bool = False) -> bytes:
    """A PortableRecord. For reading, it names no project and its telemetry is JSON, which is slower."""
    data = record.payload
    if record.is_telemetry:
        data = to_json((for_reading and as_otlp_json(record.kind, data)) or b64encode(data))
    fields = {
        "kind": record.kind,
        "project": None if for_reading else record.project,
        "origin": record.origin if isinstance(record, CopiedRecord) else None,
    }
    return b'%s,"data":%s}' % (to_json({name: value for name, value in fields.items() if value})[:-1], data)


def read_records(items: Any, project: str | None) -> list[CopiedRecord]:
    """Check PortableRecords as strictly as if their content came by its own route. `project` overrides theirs."""
    if not isinstance(items, list):
        raise InvalidInput("expected an array of records")
    records = []
    for index, item in enumerate(items):
        try:
            portable = PortableRecord.model_validate(item)
            for r in _checked(portable, project or portable.project or DEFAULT_PROJECT):
                records.append(CopiedRecord(r.project, r.kind, r.key, r.payload, r.span_count, origin=portable.origin))
        except ValidationError as error:
            raise InvalidInput(f"records[{index}]: {describe_problems(error.errors())}") from None
        except (InvalidInput, binascii.Error) as error:
            raise InvalidInput(f"records[{index}]: {error}") from None
    return records


def _checked(portable: PortableRecord, project: str) -> list[Record]:
    if portable.kind == "session":
        return [session_record(check_session(portable.data), project)]
    if portable.kind == "feedback":
        return [feedback_record(Feedback.model_validate(portable.data), project)]
    body = b64decode(portable.data.encode(), validate=True) if isinstance(portable.data, str) else portable.data
    export = split_export(portable.kind, body, project)
    if export.problems:
        raise InvalidInput(export.problems[0])
    return export.records
