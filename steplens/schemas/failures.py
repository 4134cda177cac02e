"""Bad steps, grouped by cause."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from steplens.schemas.filters import Filter, Paging

Period = Literal["hour", "day", "week", "month"]


class FailureQuery(Filter, Paging):
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,9}$")
    trend_by: Period = Field("day", description="The periods of `trend`, in UTC.")


class FailureExample(BaseModel):
    project: str
    session_id: str
    version: str
    interaction_id: str
    position: int
    reason: str


class FailureGroup(BaseModel):
    fault: str
    tool: str = Field(description="Empty when the step is a reply.")
    argument: str = Field(description="Empty when no single argument is at fault.")
    properties: list[str] = Field(description="The properties that found it.")
    sessions: int = Field(description="Sessions with a bad step that has this cause.")
    bad_sessions: int = Field(description="Those of them whose verdict is bad. In the others the agent recovered.")
    steps: int
    versions: dict[str, int] = Field(description="Sessions by version.")
    trend: dict[datetime, int] = Field(description="Sessions by the start of the period. Empty periods are left out.")
    first_version: str = Field(description="Of its earliest session, whatever the filters on time and version.")
    first_seen: datetime = Field(description="The start of that session.")
    last_seen: datetime
    examples: list[FailureExample] = Field(description="From the newest sessions.")
