"""Small objects that change, such as a project's rules. The latest write wins."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pydantic import BaseModel

from steplens.storage.clock import Clock
from steplens.storage.conditions import Conditions
from steplens.storage.database import Database

_COLUMNS = {
    "kind": "String",
    "project": "String",
    "parent": "String",
    "id": "String",
    "changed_at": "UInt64",
    "deleted": "UInt8",
    "body": "String",
}
_clock = Clock()


class Key(NamedTuple):
    project: str
    id: str = ""
    parent: str = ""
    """The id of the document that it belongs to. Children of one parent are read together cheaply."""


class Documents[Document: BaseModel]:
    """The documents of one kind."""

    def __init__(self, database: Database, kind: str, model: type[Document]) -> None:
        self._database = database
        self._kind = kind
        self._model = model

    def put(self, documents: Mapping[Key, Document]) -> None:
        self._write((key, document.model_dump_json()) for key, document in documents.items())

    def delete(self, keys: Iterable[Key]) -> None:
        self._write((key, None) for key in keys)

    def get(self, key: Key) -> Document | None:
        return self.find(project=key.project, parent=key.parent, id=key.id).get(key)

    def find(
        self, *, project: str | None = None, parent: str | None = None, id: str | None = None
    ) -> dict[Key, Document]:
        """Those that match every part of the key that is given, in order of key."""
        conditions = Conditions()
        where = " AND ".join(conditions.equal(kind=self._kind, project=project, parent=parent, id=id))
        rows = self._database.query(
            f"SELECT project, id, parent, body FROM documents FINAL WHERE {where} ORDER BY kind, project, parent, id",
            conditions.parameters,
        )
        return {Key(*row[:3]): self._model.model_validate_json(row[3]) for row in rows}

    def _write(self, changes: Iterable[tuple[Key, str | None]]) -> None:
        now = _clock.take()
        rows = [(self._kind, key.project, key.parent, key.id, now, body is None, body or "") for key, body in changes]
        self._database.insert("documents", _COLUMNS, rows)
