"""Evaluation sets and their cases."""

import asyncio
from io import BytesIO
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request
from pydantic import WithJsonSchema
from starlette.datastructures import UploadFile

from steplens.api.bodies import JsonRoute
from steplens.api.context import ProjectDep
from steplens.api.evaluations.context import Changes, EvaluationsDep, Limit, Offset, page_of
from steplens.schemas.errors import InvalidInput
from steplens.schemas.evaluations import Case, CaseFromSession, EvaluationSet, EvaluationSetRequest
from steplens.schemas.logged import Name
from steplens.schemas.results import Page

_CASE = {"$ref": "#/components/schemas/CaseContent"}
# Checked below the API, where an error can name the case.
_Cases = Annotated[Any, WithJsonSchema({"anyOf": [{"type": "array", "items": _CASE}, _CASE]}), Body()]
_BYTES = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _BYTES}, "required": ["file"]}
_FILE_BODY = {"content": {"multipart/form-data": {"schema": _FORM}, "application/octet-stream": {"schema": _BYTES}}}

router = APIRouter(prefix="/evaluation_sets", route_class=JsonRoute)


@router.post("")
def create_set(wanted: EvaluationSetRequest, evaluations: EvaluationsDep, project: ProjectDep) -> EvaluationSet:
    return evaluations.sets.create(wanted, project)


@router.get("")
def list_sets(
    evaluations: EvaluationsDep,
    project: ProjectDep,
    agent_config_id: Name | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[EvaluationSet]:
    """The oldest first."""
    return page_of(evaluations.sets.all(project, agent_config_id), limit, offset)


@router.get("/{set_id}")
def get_set(set_id: str, evaluations: EvaluationsDep, project: ProjectDep) -> EvaluationSet:
    return evaluations.sets.get(set_id, project)


@router.patch("/{set_id}")
@router.put("/{set_id}", include_in_schema=False)
def update_set(set_id: str, changes: Changes, evaluations: EvaluationsDep, project: ProjectDep) -> EvaluationSet:
    return evaluations.sets.update(set_id, project, changes)


@router.delete("/{set_id}", status_code=204)
def delete_set(set_id: str, evaluations: EvaluationsDep, project: ProjectDep) -> None:
    """Its runs can still be read by their ids."""
    evaluations.sets.delete(set_id, project)


@router.post("/{set_id}/cases")
def add_cases(set_id: str, cases: _Cases, evaluations: EvaluationsDep, project: ProjectDep) -> list[Case] | Case:
    """Add one case or an array, and return the same with ids. If one is at fault, none is added."""
    if isinstance(cases, list):
        return evaluations.sets.add_cases(set_id, project, cases)
    return evaluations.sets.add_cases(set_id, project, [cases])[0]


@router.post("/{set_id}/cases/upload", openapi_extra={"requestBody": _FILE_BODY})
async def upload_cases(set_id: str, request: Request, evaluations: EvaluationsDep, project: ProjectDep) -> list[Case]:
    """Add the cases of a JSON, JSONL or CSV file, sent as the form field `file` or as the body."""
    if not request.headers.get("content-type", "").startswith("multipart/"):
        stream = BytesIO(await request.body())
        return await asyncio.to_thread(evaluations.sets.upload, set_id, project, stream, "the file")
    async with request.form() as form:
        if not isinstance(file := form.get("file"), UploadFile):
            raise InvalidInput("file: send the cases as a file in this form field")
        return await asyncio.to_thread(evaluations.sets.upload, set_id, project, file.file, file.filename or "the file")


@router.post("/{set_id}/cases/from_session")
def add_session_as_case(set_id: str, wanted: CaseFromSession, evaluations: EvaluationsDep, project: ProjectDep) -> Case:
    """Turn a logged session into a case."""
    return evaluations.sets.add_session(set_id, project, wanted)


@router.get("/{set_id}/cases")
def list_cases(
    set_id: str, evaluations: EvaluationsDep, project: ProjectDep, limit: Limit = 100, cursor: Name | None = None
) -> Page[Case]:
    return evaluations.sets.cases(set_id, project, limit, cursor)


@router.get("/{set_id}/cases/{case_id}")
def get_case(set_id: str, case_id: str, evaluations: EvaluationsDep, project: ProjectDep) -> Case:
    return evaluations.sets.case(set_id, project, case_id)


@router.patch("/{set_id}/cases/{case_id}")
@router.put("/{set_id}/cases/{case_id}", include_in_schema=False)
def update_case(set_id: str, case_id: str, changes: Changes, evaluations: EvaluationsDep, project: ProjectDep) -> Case:
    return evaluations.sets.update_case(set_id, project, case_id, changes)


@router.delete("/{set_id}/cases/{case_id}", status_code=204)
def delete_case(set_id: str, case_id: str, evaluations: EvaluationsDep, project: ProjectDep) -> None:
    evaluations.sets.delete_case(set_id, project, case_id)
