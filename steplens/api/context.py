"""What routes depend on: the store, the settings, and the project that a request is about."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, HTTPException, Query, Request

from steplens.schemas.errors import InvalidInput
from steplens.schemas.filters import Filter
from steplens.schemas.logged import MAX_NAME_LENGTH, Name
from steplens.schemas.records import DEFAULT_PROJECT
from steplens.settings import Settings
from steplens.storage.store import Store

PROJECT_HEADER = "x-steplens-project"


def store_of(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


def settings_of(request: Request) -> Settings:
    settings: Settings = request.app.state.settings
    return settings


def project_of(request: Request, named: str | None = None) -> str | None:
    """The project that a request may touch: its key's, else the one it names, else its header's. None means any."""
    return request.scope.get("key_project") or named or project_in_header(request.headers.get(PROJECT_HEADER))


def named_project(request: Request, named: str | None) -> str | None:
    """As `project_of`, for changes that must not land in the key's project when another was meant."""
    named = named or request.query_params.get("project") or project_in_header(request.headers.get(PROJECT_HEADER))
    pinned: str | None = request.scope.get("key_project")
    if pinned and named not in (None, pinned):
        raise HTTPException(403, f"this key is for the project {pinned!r}")
    return pinned or named


def project_in_header(value: str | None) -> str | None:
    """Headers carry ASCII, so other characters are percent-encoded."""
    if value and len(value) > MAX_NAME_LENGTH:
        raise InvalidInput(f"{PROJECT_HEADER}: at most {MAX_NAME_LENGTH} characters")
    return unquote(value) if value else None


def scoped[Wanted: Filter](request: Request, wanted: Wanted) -> Wanted:
    return wanted.model_copy(update={"project": project_of(request, wanted.project)})


async def _store(request: Request) -> Store:
    return store_of(request)


async def _project(
    request: Request, project: Annotated[str | None, Query(max_length=MAX_NAME_LENGTH)] = None
) -> str | None:
    return project_of(request, project)


async def _meant(request: Request, project: Name | None = None) -> str:
    return named_project(request, project) or DEFAULT_PROJECT


StoreDep = Annotated[Store, Depends(_store)]
ProjectDep = Annotated[str | None, Depends(_project)]
MeantProject = Annotated[str, Depends(_meant)]
