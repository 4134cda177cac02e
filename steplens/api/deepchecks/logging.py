"""Logging, updating, annotating and deleting. Client 0.32 logs by name, and newer ones by version id."""

from typing import Annotated, Any
from uuid import uuid4

from fastapi import APIRouter
from pydantic import AfterValidator, BaseModel, Field, model_validator

from steplens.api.deepchecks.bodies import body
from steplens.api.deepchecks.catalog import VERSION, Catalog, CatalogDep, Entry, Named, VersionDep, type_with_id
from steplens.ingest.deepchecks.interactions import Addition, Change
from steplens.ingest.deepchecks.spans import ConsoleSpan, as_otlp
from steplens.ingest.deepchecks.types import type_of
from steplens.ingest.otlp.split import split_export
from steplens.schemas.logged import Name, Text
from steplens.schemas.scores import Verdict

router = APIRouter()


class Upload(BaseModel):
    env_type: Annotated[Name, AfterValidator(str.upper)] = "PROD"


class Interactions(Upload):
    interactions: list[Addition]
    ignore_duplicates: bool | None = None


class Spans(Upload):
    spans: list[ConsoleSpan]


class ByName(BaseModel):
    app_name: Name
    version_name: Name = Field(min_length=1)


class InteractionsByName(Interactions, ByName):
    pass


class SpansByName(Spans, ByName):
    pass


class Deletion(BaseModel):
    user_interaction_ids: list[Name]

    @model_validator(mode="before")
    @classmethod
    def _takes_a_bare_array(cls, given: Any) -> Any:
        return {"user_interaction_ids": given} if isinstance(given, list) else given


class Label(BaseModel):
    application_version_id: int
    user_interaction_id: Name
    value: Verdict | None = None
    reason: Text | None = None


class SessionValues(BaseModel):
    session_id: Name = Field(min_length=1)
    values: dict[str, Any]


@router.post(f"{VERSION}/interactions", status_code=201)
def log_interactions(
    version: VersionDep, upload: Annotated[Interactions, body(Interactions)], catalog: CatalogDep
) -> list[str]:
    types, default = catalog.types(version.project), catalog.application(version.project).kind
    kinds = {each.name.lower(): each.kind for each in types}
    additions = []
    for each in upload.interactions:
        if each.interaction_type_id is not None:
            each.interaction_type = type_with_id(types, each.interaction_type_id).name
        each.interaction_type = each.interaction_type or ("Tool Use" if each.action else default)
        kind = type_of(kinds.get(each.interaction_type.lower(), "Tool Use" if each.action else "Other"))
        additions.append((each.user_interaction_id or str(uuid4()), kind, each))
    catalog.log_of(version).add(additions, upload.env_type, bool(upload.ignore_duplicates))
    return [name for name, _, _ in additions]


@router.post("/interactions", status_code=201)
def log_interactions_by_name(
    upload: Annotated[InteractionsByName, body(InteractionsByName)], catalog: CatalogDep
) -> list[str]:
    return log_interactions(_named_version(catalog, upload), upload, catalog)


@router.post(f"{VERSION}/span-interactions", status_code=201)
def log_spans(version: VersionDep, upload: Annotated[Spans, body(Spans)], catalog: CatalogDep) -> None:
    export = split_export("spans", as_otlp(upload.spans, version.name, upload.env_type), version.project)
    catalog.store.writer.submit(export.records).result()


@router.post("/span-interactions", status_code=201)
def log_spans_by_name(upload: Annotated[SpansByName, body(SpansByName)], catalog: CatalogDep) -> None:
    log_spans(_named_version(catalog, upload), upload, catalog)


@router.put(f"{VERSION}/interactions/{{name:path}}")
def update_interaction(
    version: VersionDep, name: Name, change: Annotated[Change, body(Change)], catalog: CatalogDep
) -> None:
    catalog.log_of(version).update(name, change)


@router.put("/annotations")
def annotate_interaction(label: Annotated[Label, body(Label)], catalog: CatalogDep) -> None:
    version = catalog.versions.get(label.application_version_id)
    catalog.log_of(version).annotate(label.user_interaction_id, label.value, label.reason)


@router.delete(f"{VERSION}/interactions")
def delete_interactions(
    version: VersionDep, deletion: Annotated[Deletion, body(Deletion)], catalog: CatalogDep
) -> None:
    catalog.log_of(version).delete(deletion.user_interaction_ids)


@router.patch(f"{VERSION}/session-property-values")
def set_session_values(
    version: VersionDep, given: Annotated[SessionValues, body(SessionValues)], catalog: CatalogDep
) -> None:
    catalog.log_of(version).label_session(given.session_id, given.values)


def _named_version(catalog: Catalog, names: ByName) -> Entry:
    return catalog.versions.ensure(catalog.application(names.app_name).project, Named(name=names.version_name))
