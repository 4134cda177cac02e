"""Sessions and annotations, sent as JSON."""

import asyncio
from typing import Any

from fastapi import APIRouter, Request
from pydantic import TypeAdapter

from steplens.api import examples
from steplens.api.bodies import JsonRoute, parse_json, read_body, store_records
from steplens.api.context import StoreDep, project_of, store_of
from steplens.ingest.intake import check_sessions, session_record
from steplens.pipeline.changes import record_annotation
from steplens.pipeline.local import evaluate_records
from steplens.schemas.feedback import AnnotationRequest
from steplens.schemas.logged import LoggedSession
from steplens.schemas.records import Record
from steplens.schemas.results import Accepted, EvaluatedSession
from steplens.storage.store import Store

_BODY_SCHEMA = TypeAdapter(LoggedSession | list[LoggedSession]).json_schema(ref_template="#/components/schemas/{model}")
BODY_COMPONENTS: dict[str, Any] = _BODY_SCHEMA.pop("$defs")
"""These routes parse their own bodies, so the OpenAPI document has to be told the models."""
_SESSIONS_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": _BODY_SCHEMA, "examples": examples.SESSIONS}},
    }
}

router = APIRouter(prefix="/v1", tags=["Logging"], route_class=JsonRoute)


@router.post("/sessions", openapi_extra=_SESSIONS_BODY)
async def log_sessions(request: Request) -> Accepted:
    """Store one session or an array. Sending again changes nothing, and new interactions are appended."""
    records = await _read_records(request)
    await store_records(request, records)
    return Accepted(accepted=len(records), session_ids=[record.key for record in records])


@router.post("/evaluate", openapi_extra=_SESSIONS_BODY)
async def evaluate_sessions(request: Request) -> list[EvaluatedSession]:
    """Score sessions offline and return them in order. Nothing is stored."""
    return await asyncio.to_thread(_evaluate, store_of(request), await _read_records(request))


@router.post("/annotations")
def annotate(annotation: AnnotationRequest, request: Request, store: StoreDep) -> Accepted:
    """Record a person's verdict or scores for a session or one of its interactions. They override the estimate."""
    record_annotation(store, annotation, project_of(request, annotation.project))
    return Accepted(accepted=1, session_ids=[annotation.session_id])


async def _read_records(request: Request) -> list[Record]:
    project = project_of(request)
    return await read_body(request, lambda body: [session_record(s, project) for s in check_sessions(parse_json(body))])


def _evaluate(store: Store, records: list[Record]) -> list[EvaluatedSession]:
    rules = {project: store.rules_of(project) for project in {record.project for record in records}}
    return [session for record in records for session in evaluate_records([record], rules[record.project])]
