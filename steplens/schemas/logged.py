"""The body of `POST /v1/sessions`."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from steplens.schemas.jsontext import as_text
from steplens.schemas.scores import Annotation, Fraction
from steplens.schemas.session import InteractionType

MAX_NAME_LENGTH = 1024


def _interaction_type(value: Any) -> Any:
    return re.sub(r"[\s-]+", "_", value.strip().lower()) if isinstance(value, str) else value


def _storable_time(moment: datetime) -> datetime:
    if not 1970 <= moment.year <= 2200:
        raise ValueError("the year must be between 1970 and 2200")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Name = Annotated[str, Field(max_length=MAX_NAME_LENGTH, coerce_numbers_to_str=True)]
Text = Annotated[str, BeforeValidator(as_text, json_schema_input_type=Any)]
Time = Annotated[datetime, AfterValidator(_storable_time), Field(description="ISO 8601 or Unix time; UTC if no zone.")]
Tokens = Annotated[int, Field(ge=0, lt=2**40)]
Start = Annotated[Time | None, Field(validation_alias=AliasChoices("started_at", "start_time", "timestamp"))]
End = Annotated[Time | None, Field(validation_alias=AliasChoices("ended_at", "end_time", "finished_at"))]


class Strict(BaseModel):
    """A misspelt field is refused rather than dropped."""

    model_config = ConfigDict(extra="forbid")


class LoggedStep(Strict):
    name: Name
    value: Text = ""


class LoggedAction(Strict):
    name: Name
    arguments: Any = {}


class LoggedInteraction(Strict):
    type: Annotated[InteractionType, BeforeValidator(_interaction_type)]
    id: Name | None = Field(None, description="Sending an id again updates the fields that are given.")
    input: Text | None = Field(None, description="The user's message.")
    full_prompt: Text | None = Field(None, description="The instructions, with the tools on offer.")
    history: str | list[Any] | None = Field(None, description="Derived from earlier interactions when absent.")
    output: Text | None = Field(None, description="The plan of a Tool Use, or the reply of a Generation.")
    action: str | LoggedAction | None = Field(None, description="Call syntax, JSON or ReAct text, or an object.")
    tool_response: Text | None = None
    error: bool | None = Field(None, description="Whether the tool failed. Read from the response when absent.")
    steps: list[LoggedStep] | None = None
    agent: Name | None = None
    model: Name | None = None
    input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None
    started_at: Start = None
    ended_at: End = None
    metadata: dict[str, Any] | None = None
    annotation: Annotation | None = None
    scores: dict[Name, Fraction] | None = Field(None, description="Values of your own properties, from 0 to 1.")


class LoggedSession(Strict):
    session_id: Name = Field(min_length=1)
    project: Name | None = None
    version: Name | None = None
    environment: Name | None = None
    metadata: dict[str, Any] | None = None
    interactions: list[LoggedInteraction] | None = None
    messages: list[dict[str, Any]] | None = Field(None, description="OpenAI or Anthropic messages.")
    tools: list[dict[str, Any]] | None = Field(None, description="OpenAI or Anthropic tool definitions.")
    model: Name | None = None
    input_tokens: Tokens | None = Field(None, description="The total, where interactions carry none.")
    output_tokens: Tokens | None = None
    started_at: Start = None
    ended_at: End = None
    annotation: Annotation | None = None
    removed_interactions: list[Name] | None = Field(None, description="Ids of earlier interactions to take out.")

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if self.interactions and self.messages:
            raise ValueError("give `interactions` or `messages`, not both")
        if self.interactions is None and self.messages is None and not self.removed_interactions:
            raise ValueError("give `interactions` or `messages`")
        return self
