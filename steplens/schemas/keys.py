"""API keys."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from steplens.schemas.logged import Name, Strict

Role = Literal["ingest", "read", "admin"]
KEY_PREFIX = "slk_"
_ID_DIGITS = 10


def id_of(key: str) -> str:
    return key.strip().removeprefix(KEY_PREFIX)[:_ID_DIGITS]


class KeyRequest(Strict):
    role: Role
    project: Name | None = Field(None, min_length=1)
    all_projects: bool = Field(False, description="With the admin role, this makes an operator key.")
    name: Name = Field("", description="What the key is for.")

    @model_validator(mode="after")
    def _has_one_reach(self) -> Self:
        if self.project and self.all_projects:
            raise ValueError("give `project` or `all_projects`, not both")
        return self


class ApiKey(BaseModel):
    id: str
    role: Role
    project: str | None = Field(description="Null for a key to all projects.")
    name: str = ""
    created_at: datetime | None = None
    revoked_at: datetime | None = None


class NewKey(ApiKey):
    key: str = Field(description="Shown only now. The server keeps its hash.")
