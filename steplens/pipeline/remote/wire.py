"""Jobs and rows as JSON. Nothing that comes from Redis is ever unpickled."""

from dataclasses import dataclass

from pydantic import ConfigDict, TypeAdapter

from steplens.pipeline.derive import Job
from steplens.storage.rows import Placement, Rows


@dataclass(slots=True)
class _Rows:
    derived_at: int
    placements: list[Placement]
    sessions: bytes
    interactions: bytes


_BINARY = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
_JOB = TypeAdapter(tuple[Job], config=_BINARY)
_ROWS = TypeAdapter(list[_Rows], config=_BINARY)


def write_job(job: Job) -> bytes:
    return _JOB.dump_json((job,))


def read_job(text: bytes) -> Job:
    return _JOB.validate_json(text)[0]


def write_rows(results: list[Rows]) -> bytes:
    return _ROWS.dump_json(
        [_Rows(r.derived_at, r.placements, bytes(r.sessions), bytes(r.interactions)) for r in results]
    )


def read_rows(text: bytes) -> list[Rows]:
    results = _ROWS.validate_json(text)
    return [Rows(r.derived_at, r.placements, bytearray(r.sessions), bytearray(r.interactions)) for r in results]
