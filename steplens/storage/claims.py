"""Lets one of several processes claim a name, with nothing but one ClickHouse server between them."""

import time

from pydantic import BaseModel

from steplens.storage.database import Database
from steplens.storage.documents import Documents, Key


class _Claim(BaseModel):
    until: float


class StoredClaims:
    def __init__(self, database: Database) -> None:
        self._documents = Documents(database, "claim", _Claim)

    def claim(self, name: str, holder: str, seconds: float) -> bool:
        """ClickHouse cannot compare and swap. Each writes and then reads, so of two at once at least one steps back."""
        if self.is_taken(name, besides=holder):
            return False
        self._documents.put({Key("", holder, name): _Claim(until=time.time() + seconds)})
        if self.is_taken(name, besides=holder):
            self.release(name, holder)
            return False
        return True

    def is_taken(self, name: str, besides: str) -> bool:
        claims = self._documents.find(project="", parent=name)
        return any(key.id != besides and claim.until > time.time() for key, claim in claims.items())

    def release(self, name: str, holder: str) -> None:
        self._documents.delete([Key("", holder, name)])
