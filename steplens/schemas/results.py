"""What is read back: rollups, scored interactions and statistics."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from steplens.schemas.scores import Annotation, Scores, Source, Verdict
from steplens.schemas.session import Diagnosis, InteractionType, Step

View = Source | Literal["best"]
"""Whose scores are shown: one source's, or for each property the best source that scored it."""


class Page[Item](BaseModel):
    items: list[Item]
    next_cursor: str | None = None


class ScoredInteraction(BaseModel):
    project: str
    session_id: str
    version: str
    position: int = Field(description="Its place in the session, from 0.")
    id: str
    type: InteractionType
    turn: int
    input: str
    output: str = Field(description="The plan of a Tool Use, or the reply of a Generation.")
    action: str | None = None
    tool_name: str | None = None
    arguments: Any = None
    tool_response: str | None = None
    error: bool = False
    steps: list[Step] = []
    agent: str = ""
    model: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    message_index: int | None = None
    span_id: str = ""
    started_at: datetime | None = None
    ended_at: datetime | None = None
    metadata: dict[str, Any] | None = None
    score: float | None = Field(description="The lowest of its values.")
    verdict: Verdict
    scores: Scores
    annotation: Annotation | None = None
    truncated: list[str] = Field([], description="Fields that are shortened here. `expand=true` gives them whole.")
    full_prompt: str | None = Field(None, description="Only with `expand=true`.")
    history: str | None = Field(None, description="Only with `expand=true`.")


@dataclass(slots=True)
class PropertySummary:
    mean: float | None
    min: float | None
    scored: int
    total: int
    source: Source = "offline"


class Rollup(BaseModel):
    session_id: str
    project: str
    version: str
    environment: str
    metadata: dict[str, Any]
    input: str = Field(description="The start of the user's first message.")
    score: float | None
    verdict: Verdict
    reason: str
    source: Source = Field(description="The source of the verdict.")
    sources: list[Source] = Field(description="The sources that have scores for this session.")
    scores: dict[str, PropertySummary]
    first_failure: str | None = Field(description="The id of the first failing interaction.")
    first_failure_position: int | None
    faults: list[str]
    tools_used: list[str]
    available_tools: list[str]
    interaction_count: int
    span_count: int
    input_tokens: int
    output_tokens: int
    cost: float | None = Field(description="US dollars at list prices, for the model calls whose price is known.")
    started_at: datetime
    ended_at: datetime
    duration_ms: float
    diagnoses: list[Diagnosis]
    annotation: Annotation | None = None
    revision: int = Field(0, description="Arrival time, in Unix microseconds, of the newest record behind it.")
    evaluators: dict[str, int] = Field({}, description="The version of each offline evaluator that scored it.")


class EvaluatedSession(Rollup):
    interactions: list[ScoredInteraction]


@dataclass(slots=True)
class SessionView:
    view: View
    rollup: Rollup
    interactions: Sequence[ScoredInteraction]


class Mean(BaseModel):
    mean: float | None
    scored: int
    total: int


class Tally(BaseModel):
    key: str = Field(description="The group: the start of a period, a version, a tool, and so on.")
    source: Source
    verdicts: dict[Verdict, int]
    score: Mean
    scores: dict[str, Mean] = Field(description="Per property, over interactions.")
    mean_duration_ms: float | None
    p95_duration_ms: float | None
    timed: int = Field(description="How many have a duration.")


class SessionStats(Tally):
    sessions: int
    interactions: int
    input_tokens: int
    output_tokens: int
    cost: float | None


class ToolStats(Tally):
    calls: int
    errors: int


class DiagnosisStats(BaseModel):
    diagnosis: Diagnosis = Field(description="As the newest session that has it words it.")
    sessions: int
    example: str = Field(description="The id of that session.")


class Status(BaseModel):
    spans: int = Field(description="Spans stored. One that was sent again can count twice until `pending` is 0.")
    sessions: int
    interactions: int
    pending: int = Field(description="Traces and sessions with acknowledged data that has no offline scores yet.")


class Accepted(BaseModel):
    """The data is on disk."""

    accepted: int
    session_ids: list[str]
