"""Agents under test, and what passes between a run and whoever calls its agent."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from steplens.schemas.evaluations import MAX_CASES, Answer, CaseContent, Grading, RunOptions, RunStatus
from steplens.schemas.logged import LoggedSession, Name, Strict
from steplens.schemas.times import LATEST_NS

Url = Annotated[str, Field(max_length=8192)]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]{1,256}$")]
HeaderValue = Annotated[str, Field(pattern=r"^[\t -~]*$", max_length=16_384, coerce_numbers_to_str=True)]


class AgentSettings(Strict):
    """The part of an agent's config that is safe to show, once its URLs are masked."""

    model_config = ConfigDict(hide_input_in_errors=True)

    name: Name = Field(min_length=1)
    description: str = Field("", max_length=100_000)
    version: Name | None = Field(None, description="The version that its sessions get.")
    url: Url | None = Field(None, repr=False, description="An HTTP endpoint that is sent each case's inputs.")
    model: Name | None = Field(None, description="The model to ask at `base_url`. For other agents, only a label.")
    base_url: Url | None = Field(None, repr=False, description="An OpenAI-compatible API, up to and with its `/v1`.")
    system_prompt: str = ""
    tools: list[dict[str, Any]] | None = Field(None, description="OpenAI tool definitions. A model is offered them.")
    parameters: dict[str, Any] = Field({}, description="More fields for the model's request, such as `temperature`.")
    function: Name | None = Field(None, description="`module:function`. Only the SDK and the CLI ever call it.")
    input_schema: dict[str, Any] | None = None
    output_schema: dict[str, Any] | None = None
    timeout_seconds: float = Field(120, gt=0, le=3600, description="For one whole answer.")

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(map(bool, (self.url, self.base_url, self.function))) != 1 or (self.base_url and not self.model):
            raise ValueError("give one of: `url`; `model` with `base_url`; `function`")
        return self


class AgentSpec(AgentSettings):
    """An agent as it is written, with its secrets."""

    headers: dict[HeaderName, HeaderValue] = Field({}, repr=False, max_length=64, description="Write-only.")
    api_key: HeaderValue | None = Field(None, repr=False, description="Write-only. Sent as a bearer token.")


class AgentRequest(AgentSpec):
    project: Name | None = None


class AgentConfig(AgentSettings):
    """An agent as it is read back."""

    id: str
    project: str
    created_at: datetime
    kept_in_code: bool = Field(description="It mirrors a set file or an SDK call, and is edited and run there.")
    header_names: list[str]
    has_api_key: bool
    agent_config_hash: str = Field(description="Of all that can change its answers, and of no secret.")


class Attempt(Strict):
    """One call of the agent."""

    number: int = Field(ge=0, description="The case's place in the run times the repetitions, plus the repetition.")
    trace_id: str = Field(pattern=r"^[0-9a-f]{32}$")
    span_id: str = Field(pattern=r"^[0-9a-f]{16}$")
    start_ns: int = Field(ge=0, le=LATEST_NS // 2)
    duration_ns: int = Field(ge=0, le=LATEST_NS // 2)
    answer: Answer
    transcript: LoggedSession = Field(description="The exchange, for when the agent exports no spans of its own.")


class SetDefinition(Grading, RunOptions):
    """A whole evaluation, as it is kept in a repository."""

    name: Name = Field(min_length=1)
    description: str = Field("", max_length=100_000)
    agent: AgentSpec
    cases: list[CaseContent] = Field(min_length=1, max_length=MAX_CASES)


class Attempts(BaseModel):
    attempts: list[Attempt] = Field([], max_length=1000, description="With none, it only says that the client lives.")


class ClientRun(BaseModel):
    id: str
    run_status: RunStatus
    heartbeat_seconds: float = Field(description="How often to send attempts, or an empty list, to keep it running.")
