"""Deleting sessions and projects, by request or by age."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from steplens.schemas.logged import Name, Strict


class DeletionRequest(Strict):
    session_ids: list[Name] = Field(min_length=1, max_length=100_000)
    project: Name | None = None
    version: Name | None = Field(None, description="Every version when absent.")


class Deletion(BaseModel):
    id: str
    project: str
    of: Literal["sessions", "project", "expired"]
    sessions: int
    requested_at: datetime
    state: Literal["erasing", "done"] = Field("erasing", description="Reads hide the sessions in both states.")
    missing: list[str] = Field([], description="The given ids that named no session. Only the first answer has them.")


class DeletionPreview(BaseModel):
    project: str
    sessions: int


class Retention(Strict):
    days: int | None = Field(None, ge=1, le=36_500, description="Sessions that ended longer ago are deleted.")
