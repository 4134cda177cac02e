"""The handshake, applications, versions and interaction types. Client 0.32 has other paths for some of them."""

from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel
from pydantic_settings import SettingsConfigDict

from steplens.api.deepchecks.bodies import body
from steplens.api.deepchecks.catalog import VERSION, Catalog, CatalogDep, Entry, Named, VersionDep
from steplens.schemas.errors import InvalidInput
from steplens.schemas.logged import Name, Text
from steplens.settings import FromEnvironment

router = APIRouter()


class DeepchecksSettings(FromEnvironment):
    model_config = SettingsConfigDict(env_prefix="STEPLENS_DEEPCHECKS_")

    version: str = "0.45.0"
    """The client refuses a server whose major and minor version are below its own."""


class NewApplication(Named):
    kind: Name | None = None
    versions: list[Named] | None = None


class NewVersion(Named):
    application_id: int


class NewType(Named):
    type: Name | None = None


class VersionChange(BaseModel):
    app_version_id: int = 0
    name: Name | None = None
    description: Text | None = None
    additional_fields: dict[str, Any] | None = None


@router.get("/backend-version")
def get_backend_version() -> dict[str, str]:
    return {"version": DeepchecksSettings().version}


@router.get("/applications")
def find_applications(catalog: CatalogDep, name: Name | None = None, include_extended_data: bool = False) -> Any:
    found = catalog.applications.all() if name is None else filter(None, [catalog.find_application(name)])
    return [(_extended if include_extended_data else _application)(catalog, each) for each in found]


@router.get("/applications-extended")
def list_applications(catalog: CatalogDep) -> Any:
    return {"items": [_extended(catalog, each) for each in catalog.applications.all()]}


@router.post("/applications", status_code=201)
def create_application(new: Annotated[NewApplication, body(NewApplication)], catalog: CatalogDep) -> Any:
    new.name = catalog.project(new.name)
    application = catalog.applications.ensure(new.name, new, new.kind or "Other")
    for version in new.versions or ():
        catalog.versions.ensure(application.project, version)
    return _application(catalog, application)


@router.get("/applications/{application_id}/versions")
def list_versions(application_id: int, catalog: CatalogDep) -> Any:
    return _versions(catalog, catalog.applications.get(application_id).project)


@router.get("/application-versions")
def list_versions_by_name(catalog: CatalogDep, app_name: Name | None = None) -> Any:
    return _versions(catalog, catalog.project(app_name) if app_name else None)


@router.post("/applications/{application_id}/versions", status_code=201)
def create_version(application_id: int, new: Annotated[Named, body(Named)], catalog: CatalogDep) -> Any:
    return catalog.versions.ensure(catalog.applications.get(application_id).project, new)


@router.post("/application-versions", status_code=201)
def create_version_by_body(new: Annotated[NewVersion, body(NewVersion)], catalog: CatalogDep) -> Any:
    return create_version(new.application_id, new, catalog)


@router.put(VERSION)
def change_version(
    version: VersionDep, change: Annotated[VersionChange, body(VersionChange)], catalog: CatalogDep
) -> Any:
    if change.name not in (None, version.name):
        raise InvalidInput("name: a version cannot be renamed, because its sessions are stored under its name")
    fields = change.model_dump(include={"description", "additional_fields"}, exclude_none=True)
    return catalog.versions.put(version.model_copy(update=fields | {"updated_at": datetime.now(UTC)}))


@router.put("/application-versions")
def change_version_by_body(change: Annotated[VersionChange, body(VersionChange)], catalog: CatalogDep) -> Any:
    return change_version(catalog.versions.get(change.app_version_id), change, catalog)


@router.get("/applications/{application_id}/interaction-types")
def list_types(application_id: int, catalog: CatalogDep) -> Any:
    return catalog.types(catalog.applications.get(application_id).project)


@router.post("/applications/{application_id}/interaction-types", status_code=201)
def create_type(application_id: int, new: Annotated[NewType, body(NewType)], catalog: CatalogDep) -> Any:
    project = catalog.applications.get(application_id).project
    known = next((each for each in catalog.types(project) if each.name.lower() == new.name.lower()), None)
    return known or catalog.own_types.ensure(project, new, new.type or "Other")


def _versions(catalog: Catalog, project: str | None) -> list[dict[str, Any]]:
    return [version.model_dump() | {"ai_model": None} for version in catalog.versions.all(project)]


def _application(catalog: Catalog, application: Entry) -> dict[str, Any]:
    return application.model_dump() | {"versions": _versions(catalog, application.project)}


def _extended(catalog: Catalog, application: Entry) -> dict[str, Any]:
    status = catalog.store.statistics.status(application.project)
    return _application(catalog, application) | {
        "interaction_types": catalog.types(application.project),
        "additional_data": {
            "in_progress": status.pending > 0,
            "n_of_interactions": status.interactions,
            "n_of_llm_properties": 0,
            "log_latest_insert_time_epoch": None,
            "notifications_enabled": False,
        },
    }
