"""Applications, their versions and their interaction types, under the integer ids that the client wants."""

from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import Depends, Request
from pydantic import BaseModel, Field

from steplens.api.context import project_of, store_of
from steplens.ingest.deepchecks.types import BUILT_IN_TYPES
from steplens.pipeline.deepchecks import VersionLog
from steplens.schemas.errors import NotFound
from steplens.schemas.jsontext import as_text
from steplens.schemas.logged import Name, Text
from steplens.storage.documents import Documents, Key
from steplens.storage.links import node_of
from steplens.storage.store import Store

VERSION = "/application-versions/{version_id}"


class Named(BaseModel):
    name: Name = Field(min_length=1)
    description: Text | None = None
    additional_fields: dict[str, Any] | None = None


class Entry(Named):
    id: int
    project: str
    kind: str = ""
    """An application's default interaction type, or the built-in type that a type is modelled on."""
    created_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    updated_at: datetime = Field(default_factory=lambda: datetime.now(UTC))


class Shelf:
    """The entries of one kind that a request may see."""

    def __init__(self, store: Store, noun: str, scope: str | None) -> None:
        self._documents = Documents(store.database, f"deepchecks_{noun}", Entry)
        self._noun, self._scope = noun, scope

    def id_of(self, project: str, name: str) -> int:
        """Derived from the names, so that creating twice makes one entry. It fits a JSON number."""
        return node_of(as_text([self._noun, project, name])) >> 11

    def find(self, project: str, name: str) -> Entry | None:
        return self._documents.get(Key(project, str(self.id_of(project, name))))

    def get(self, number: int) -> Entry:
        for entry in self._documents.find(project=self._scope, id=str(number)).values():
            return entry
        raise NotFound(f"there is no {self._noun} with the id {number}")

    def all(self, project: str | None = None) -> list[Entry]:
        return sorted(self._documents.find(project=project or self._scope).values(), key=lambda e: e.created_at)

    def ensure(self, project: str, named: Named, kind: str = "") -> Entry:
        if found := self.find(project, named.name):
            return found
        fields = named.model_dump(include=set(Named.model_fields))
        return self.put(Entry(id=self.id_of(project, named.name), project=project, kind=kind, **fields))

    def put(self, entry: Entry) -> Entry:
        self._documents.put({Key(entry.project, str(entry.id)): entry})
        return entry


class Catalog:
    def __init__(self, request: Request) -> None:
        self.store, self._scope = store_of(request), project_of(request)
        self.applications = Shelf(self.store, "application", self._scope)
        self.versions = Shelf(self.store, "version", self._scope)
        self.own_types = Shelf(self.store, "interaction_type", self._scope)

    def project(self, application_name: str) -> str:
        """Under a key, every application name stands for the key's project."""
        return self._scope or application_name

    def find_application(self, name: str) -> Entry | None:
        return self.applications.find(self.project(name), self.project(name))

    def application(self, name: str) -> Entry:
        if found := self.find_application(name):
            return found
        raise NotFound(f"there is no application {name!r}; make it with `create_application`")

    def types(self, project: str) -> list[Entry]:
        built_in = [
            Entry(id=number, project=project, name=name, kind=name) for number, name in enumerate(BUILT_IN_TYPES, 1)
        ]
        return built_in + self.own_types.all(project)

    def log_of(self, version: Entry) -> VersionLog:
        return VersionLog(self.store, version.project, version.name)


def type_with_id(types: list[Entry], number: int) -> Entry:
    for each in types:
        if each.id == number:
            return each
    raise NotFound(f"there is no interaction type with the id {number}")


def _version(version_id: int, catalog: Annotated[Catalog, Depends(Catalog)]) -> Entry:
    return catalog.versions.get(version_id)


CatalogDep = Annotated[Catalog, Depends(Catalog)]
VersionDep = Annotated[Entry, Depends(_version)]
