"""Making, listing and revoking API keys."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response

from steplens.api.context import ProjectDep, StoreDep, named_project
from steplens.schemas.errors import Conflict, Unavailable
from steplens.schemas.keys import ApiKey, KeyRequest, NewKey
from steplens.schemas.results import Page
from steplens.storage.keys import Keys

_RELOAD_SECONDS = 1


async def _keep_loading(keys: Keys) -> None:
    # A thread of its own, so that slow requests cannot hold up a revocation.
    with ThreadPoolExecutor(1, "keys") as thread:
        while True:
            with suppress(Unavailable):
                await asyncio.wrap_future(thread.submit(keys.reload))
            await asyncio.sleep(_RELOAD_SECONDS)


@asynccontextmanager
async def _following_other_processes(app: FastAPI) -> AsyncIterator[None]:
    store = app.state.store
    loading = None if store.database.directory else asyncio.create_task(_keep_loading(store.keys))
    try:
        yield
    finally:
        if loading:
            loading.cancel()


router = APIRouter(prefix="/v1/keys", tags=["Access"], lifespan=_following_other_processes)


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
