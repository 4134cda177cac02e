"""Import and export."""

import asyncio
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import StreamingResponse

from steplens.api.bodies import parse_json, read_body, store_records
from steplens.api.context import StoreDep, project_of, scoped
from steplens.ingest.files.portable import read_records
from steplens.pipeline.exports import as_csv, as_jsonl
from steplens.pipeline.transfer import exported_sessions, new_records
from steplens.schemas.transfer import ExportQuery, Imported, PortableRecord

_BLOCK_BYTES = 2**18
_FORMATS = {"jsonl": (as_jsonl, "application/x-ndjson"), "csv": (as_csv, "text/csv")}
_RECORDS: dict[str, Any] = {"schema": {"type": "array", "items": PortableRecord.model_json_schema()}}

router = APIRouter(prefix="/v1", tags=["Files"])


@router.post("/import", openapi_extra={"requestBody": {"required": True, "content": {"application/json": _RECORDS}}})
async def import_records(request: Request, store: StoreDep) -> Imported:
    """Store raw records, such as the `records` of an export, unless their project has them."""
    project = project_of(request)
    records = await read_body(request, lambda body: read_records(parse_json(body), project))
    new = await asyncio.to_thread(new_records, store, records)
    await store_records(request, new)
    return Imported(stored=len(new), known=len(records) - len(new))


@router.get(
    "/export",
    response_class=StreamingResponse,
    responses={200: {"content": {media_type: {} for _, media_type in _FORMATS.values()}}},
)
def export_sessions(query: Annotated[ExportQuery, Query()], request: Request, store: StoreDep) -> StreamingResponse:
    """The matching sessions: JSONL that imports again with nothing lost, or CSV with a row for each interaction."""
    write, media_type = _FORMATS[query.format]
    sessions = exported_sessions(store, scoped(request, query))
    first = list(islice(sessions, 1))  # read now, while a failure can still be answered with its status
    headers = {"content-disposition": f'attachment; filename="sessions.{query.format}"'}
    return StreamingResponse(_blocks(write(chain(first, sessions))), media_type=media_type, headers=headers)


def _blocks(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Each piece of a response costs a change of thread."""
    block = bytearray()
    for line in lines:
        block += line
        if len(block) >= _BLOCK_BYTES:
            yield bytes(block)
            block.clear()
    yield bytes(block)
