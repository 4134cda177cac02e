"""Deletion, retention and backup."""

import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import StreamingResponse

from steplens.api.bodies import NO_BODY, JsonRoute
from steplens.api.context import MeantProject, ProjectDep, StoreDep, named_project
from steplens.api.evaluations.context import Limit, Offset, page_of
from steplens.experiments.reports import Reports
from steplens.pipeline.erasure.eraser import Eraser
from steplens.pipeline.scheduler import Scheduler
from steplens.schemas.deletions import Deletion, DeletionPreview, DeletionRequest, Retention
from steplens.schemas.errors import Conflict, InvalidInput, NotFound
from steplens.schemas.filters import Filter
from steplens.schemas.logged import Name
from steplens.schemas.records import DEFAULT_PROJECT
from steplens.schemas.results import Page
from steplens.storage.backup import write_backup
from steplens.storage.database import Database

_BACKUP_TYPE = "application/zstd"
_PATIENCE_SECONDS = 60


async def _eraser(request: Request) -> Eraser:
    eraser: Eraser = request.app.state.eraser
    return eraser


EraserDep = Annotated[Eraser, Depends(_eraser)]
router = APIRouter(prefix="/v1", tags=["Data"], route_class=JsonRoute)


@router.delete("/sessions", status_code=202, dependencies=NO_BODY)
def delete_matching_sessions(wanted: Annotated[Filter, Query()], project: MeantProject, eraser: EraserDep) -> Deletion:
    """Delete the sessions of one project that the same filter would list, or that match it under a mask."""
    given = wanted.model_dump(exclude_defaults=True)
    # A list takes an empty value for "any", and a shell makes one of a variable that is not set.
    if empty := [name for name, value in given.items() if value == ""]:
        raise InvalidInput(f"{empty[0]}: must not be empty")
    if not given.keys() - {"project", "source"}:
        raise InvalidInput("give a filter, or delete the whole project")
    return eraser.delete_matching(project, wanted)


@router.delete("/sessions/{session_id:path}", status_code=202)
def delete_session(
    session_id: Name,
    request: Request,
    store: StoreDep,
    eraser: EraserDep,
    project: Name | None = None,
    version: Name | None = None,
) -> Deletion:
    """Delete a session, whether it is scored yet or not. Without `version`, under every version."""
    if not (project := named_project(request, project)):
        holders = [name for name, _ in store.listing.session_ids(Filter(session_id=session_id, version=version))]
        if len(holders) > 1:
            raise InvalidInput(f"project: several have a session {session_id!r}, so name one")
        project = holders[0] if holders else DEFAULT_PROJECT
    deletion = eraser.delete_sessions(project, [session_id], version)
    if not deletion.sessions:
        raise NotFound(f"the project {project!r} has no session {session_id!r}")
    return deletion


@router.post("/deletions", status_code=202)
def delete_sessions(wanted: DeletionRequest, request: Request, eraser: EraserDep) -> Deletion:
    """Delete sessions by id. Ids that do not exist are passed over, and listed in `missing`."""
    project = named_project(request, wanted.project) or DEFAULT_PROJECT
    return eraser.delete_sessions(project, wanted.session_ids, wanted.version)


@router.post("/deletions/preview", dependencies=NO_BODY)
def preview_deletion(wanted: Annotated[Filter, Query()], project: MeantProject, eraser: EraserDep) -> DeletionPreview:
    """How many sessions a deletion by this filter would take. Nothing is deleted."""
    return DeletionPreview(project=project, sessions=len(eraser.matching(project, wanted)))


@router.delete("/projects/{name:path}", status_code=202)
def delete_project(name: Name, request: Request, store: StoreDep, eraser: EraserDep) -> Deletion:
    """Delete all of a project's sessions, evaluations and settings. Its keys stay until they are revoked."""
    if not name:
        raise InvalidInput("name the project")
    named_project(request, name)
    for run in Reports(store).documents.find(project=name).values():
        if run.run_status == "RUNNING":
            raise Conflict(f"the evaluation run {run.id} is under way; wait for it or cancel it")
    return eraser.delete_project(name)


@router.get("/deletions")
def list_deletions(project: ProjectDep, eraser: EraserDep, limit: Limit = 100, offset: Offset = 0) -> Page[Deletion]:
    return page_of(eraser.deletions(project), limit, offset)


@router.get("/deletions/{deletion_id}")
def get_deletion(deletion_id: Name, project: ProjectDep, eraser: EraserDep) -> Deletion:
    """`state` is `done` once no table holds anything of the sessions."""
    return eraser.deletion(deletion_id, project)


@router.get("/retention")
def get_retention(project: MeantProject, eraser: EraserDep) -> Retention:
    return eraser.retention(project)


@router.put("/retention")
def put_retention(retention: Retention, project: MeantProject, eraser: EraserDep) -> Retention:
    """It applies at once, and then every hour. With no `days`, sessions are kept for good."""
    eraser.set_retention(project, retention)
    return retention


@router.get("/backup", response_class=StreamingResponse, responses={200: {"content": {_BACKUP_TYPE: {}}}})
def download_backup(request: Request, store: StoreDep) -> StreamingResponse:
    """Every project, for `steplens restore`. Scoring and deletions wait meanwhile; ingestion and reads go on."""
    pieces = _backup(store.database, request.app.state.scheduler)
    first = next(pieces)  # read now, while a failure can still be answered with its status
    headers = {"content-disposition": 'attachment; filename="steplens.backup"', "cache-control": "no-store"}
    return StreamingResponse(chain([first], pieces), media_type=_BACKUP_TYPE, headers=headers)


def _backup(database: Database, scheduler: Scheduler) -> Iterator[bytes]:
    """It is written at the pace at which it is read, and given up if the reader stalls."""
    reading, writing = socket.socketpair()
    writing.settimeout(_PATIENCE_SECONDS)

    def write() -> None:
        with writing:
            scheduler.exclusively(lambda: write_backup(database, writing.sendall))

    thread = ThreadPoolExecutor(1, "backup")
    written = thread.submit(write)
    thread.shutdown(wait=False)
    with reading:
        while piece := reading.recv(2**20):
            yield piece
    written.result()
