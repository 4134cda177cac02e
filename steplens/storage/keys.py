"""API keys, stored as hashes and checked from memory."""

import logging
import secrets
import threading
import time
from datetime import UTC, datetime
from functools import cached_property
from hashlib import sha256

from pydantic import BaseModel

from steplens.logs import log_event
from steplens.schemas.errors import InvalidInput, NotFound
from steplens.schemas.keys import KEY_PREFIX, ApiKey, KeyRequest, NewKey, id_of
from steplens.storage.database import Database
from steplens.storage.documents import Documents, Key

log = logging.getLogger(__name__)

SECRET_KIND = "secret"


class _StoredKey(BaseModel):
    key: ApiKey
    digest: str


class _Secret(BaseModel):
    value: str


def proof_of(token: str) -> str:
    """What a browser keeps in place of the key. It is no key, and the stored digest does not give it away."""
    return sha256(token.encode(errors="replace")).hexdigest()


def digest_of(proof: str) -> str:
    """Keys are long and random, so a slow hash would add nothing."""
    return proof_of(proof)


class Keys:
    """Keys belong to the installation, so they outlast their project. A revoked one is kept, and keeps it locked."""

    def __init__(self, database: Database) -> None:
        self._documents = Documents(database, "api_key", _StoredKey)
        self._reloading = threading.Lock()
        self.reload()

    def reload(self) -> None:
        with self._reloading:
            asked_at, stored = time.monotonic(), self._documents.find(project="").values()
            self.valid = {each.digest: each.key for each in stored if not each.key.revoked_at}
            self.ever_made = bool(stored)
            self.loaded_at = asked_at

    def create(self, wanted: KeyRequest) -> NewKey:
        if not (wanted.project or wanted.all_projects):
            raise InvalidInput("name the key's project, or ask for all projects")
        token = KEY_PREFIX + secrets.token_hex(24)
        key = ApiKey(
            id=id_of(token),
            created_at=datetime.now(UTC),
            **wanted.model_dump(exclude={"all_projects"}),
        )
        self._save(_StoredKey(key=key, digest=digest_of(proof_of(token))), "key_created")
        return NewKey(**dict(key), key=token)

    def all(self, project: str | None) -> list[ApiKey]:
        """The oldest first."""
        keys = (each.key for each in self._documents.find(project="").values())
        return sorted((key for key in keys if project in (None, key.project)), key=lambda key: str(key.created_at))

    def revoke(self, key_id: str, project: str | None) -> ApiKey:
        stored = self._documents.get(Key("", id_of(key_id)))
        if not stored or project not in (None, stored.key.project):
            raise NotFound("there is no key with this id")
        stored.key.revoked_at = stored.key.revoked_at or datetime.now(UTC)
        self._save(stored, "key_revoked")
        return stored.key

    def _save(self, stored: _StoredKey, event: str) -> None:
        self._documents.put({Key("", stored.key.id): stored})
        log_event(log, event, key_id=stored.key.id, role=stored.key.role, project=stored.key.project)
        self.reload()


class InstallationSecret:
    """Random bytes that all processes share. They salt masks and sign cookies."""

    def __init__(self, database: Database) -> None:
        self._documents = Documents(database, SECRET_KIND, _Secret)
        if not self._documents.find(project=""):
            self._documents.put({Key("", str(time.time_ns())): _Secret(value=secrets.token_hex(32))})

    def derived(self, purpose: str) -> bytes:
        return sha256(f"{purpose} {self._value}".encode()).digest()

    @cached_property
    def _value(self) -> str:
        """Processes that start together may each write one. By the time that it is needed, all see the oldest."""
        return next(iter(self._documents.find(project="").values())).value
