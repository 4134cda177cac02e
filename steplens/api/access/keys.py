"""Making, listing and revoking API keys."""

from fastapi import APIRouter, HTTPException, Request, Response

from steplens.api.bodies import JsonRoute
from steplens.api.context import ProjectDep, StoreDep, named_project
from steplens.schemas.errors import Conflict
from steplens.schemas.keys import ApiKey, KeyRequest, NewKey
from steplens.schemas.results import Page

router = APIRouter(prefix="/v1/keys", tags=["Access"], route_class=JsonRoute)


@router.post("")
def create_key(wanted: KeyRequest, request: Request, response: Response, store: StoreDep) -> NewKey:
    """From the first key on, every request needs one."""
    if not wanted.all_projects:
        wanted.project = named_project(request, wanted.project)
    elif request.scope.get("key_project"):
        raise HTTPException(403, "only an operator key can make a key for all projects")
    if request.app.state.gate.is_open and not (wanted.all_projects and wanted.role == "admin"):
        raise Conflict(
            "the first key locks the server, so it must be one that can make others: "
            "`steplens keys create --role admin --all-projects`"
        )
    response.headers["cache-control"] = "no-store"
    return store.keys.create(wanted)


@router.get("")
def list_keys(store: StoreDep, project: ProjectDep) -> Page[ApiKey]:
    return Page[ApiKey](items=store.keys.all(project))


@router.delete("/{key_id}")
def revoke_key(key_id: str, store: StoreDep, project: ProjectDep) -> ApiKey:
    """It stops working at once in this process, and within seconds in all others."""
    return store.keys.revoke(key_id, project)
