"""Evaluation sets, their cases, and what a run makes of them."""

from datetime import datetime
from hashlib import sha256
from json import dumps
from typing import Any, Literal, NamedTuple, Self

from pydantic import AliasChoices, BaseModel, Field, field_validator, model_validator

from steplens.schemas.logged import Name, Strict
from steplens.schemas.results import Mean
from steplens.schemas.scores import State

ToolScorer = Literal["sql_tool", "chart_tool", "search_catalog_tool", "llm_judge_tool"]
TrajectoryMode = Literal["strict", "unordered", "subset", "superset"]
RunStatus = Literal["RUNNING", "COMPLETED", "ERROR"]

DEFAULT_RUBRIC = "Score 1 if the actual response agrees with the expected response on what was asked, and 0 otherwise."
ENVIRONMENT = "evaluation"
"""The environment of every session that a run makes."""
TRACE_PREFIX = "57e91e25"
"""How the id of every trace that a run starts begins."""
MAX_CASES = 100_000


def trace_prefix(run_id: str) -> str:
    return TRACE_PREFIX + run_id[:8]


def content_hash(content: Any) -> str:
    """The same for equal JSON values, whatever the order of their keys."""
    return sha256(dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


class ToolCall(Strict):
    tool_name: Name = Field(min_length=1, validation_alias=AliasChoices("tool_name", "name"))
    args: Any = Field(None, validation_alias=AliasChoices("args", "arguments"), description="None when not given.")
    result: Any = Field(
        None,
        validation_alias=AliasChoices("result", "tool_return", "tool_response", "output"),
        description="What the tool returned. None when not given.",
    )


class Expected(BaseModel):
    """A case's expected output, whichever of the three forms it was written in."""

    output: Any = None
    """Text, or an object. None when the reply is not to be scored."""
    tool_calls: list[ToolCall] | None = None
    """None when the calls are not to be scored. An empty list expects no call."""


class _ExpectedParts(Strict):
    eval_text: str | None = Field(None, coerce_numbers_to_str=True)
    eval_tool_calls: list[ToolCall] | None = None


class CaseContent(Strict):
    """A case as it is written."""

    inputs: Any = Field(validation_alias=AliasChoices("inputs", "input"), description="Sent to the agent as JSON.")
    expected_output: Any = Field(
        None,
        validation_alias=AliasChoices("expected_output", "expected"),
        description="Text, an object, or an object with `eval_text`, `eval_tool_calls` or both.",
    )
    name: Name = ""
    metadata: dict[str, Any] = Field({})

    @field_validator("inputs")
    @classmethod
    def _is_given(cls, inputs: Any) -> Any:
        if inputs is None:
            raise ValueError("must not be empty")
        return inputs

    @field_validator("expected_output")
    @classmethod
    def _has_a_known_form(cls, expected: Any) -> Any:
        if is_in_parts(expected):
            _ExpectedParts.model_validate(expected)
        return expected

    @property
    def expected(self) -> Expected:
        if not is_in_parts(self.expected_output):
            return Expected(output=self.expected_output)
        parts = _ExpectedParts.model_validate(self.expected_output)
        return Expected(output=parts.eval_text, tool_calls=parts.eval_tool_calls)

    def content_key(self) -> str:
        return content_hash([self.inputs, self.expected.model_dump(mode="json")])[:32]


def is_in_parts(expected_output: Any) -> bool:
    return isinstance(expected_output, dict) and not expected_output.keys().isdisjoint(_ExpectedParts.model_fields)


class Case(CaseContent):
    id: str = ""


class Grading(Strict):
    """Everything about a set, beside its cases, that decides a score."""

    rubric: str = Field(DEFAULT_RUBRIC, max_length=100_000, description="How the judge scores, and on what scale.")
    tool_scorers: dict[Name, ToolScorer] = Field({}, description="The scorer for each custom tool, by tool name.")
    trajectory: TrajectoryMode | None = Field(None, description="Also match the calls made against those expected.")
    data_source: Name | None = Field(None, description="The operator's name for the database that SQL runs on.")


class EvaluationSetRequest(Grading):
    name: Name = Field(min_length=1)
    agent_config_id: Name
    description: str = Field("", max_length=100_000)


class EvaluationSet(Grading):
    id: str = ""
    project: str = ""
    name: str = ""
    description: str = ""
    agent_config_id: str = ""
    created_at: datetime | None = None
    kept_in_code: bool = Field(False, description="It mirrors a set file or an SDK call, and is edited there.")
    num_cases: int = 0
    eval_set_hash: str = Field("", description="Of the cases' inputs and expected outputs, and of how they are graded.")


class Answer(BaseModel):
    """What the agent made of one case."""

    output: Any = None
    """The reply: text, or an object."""
    tool_calls: list[ToolCall] = []
    error: str | None = None
    """Why there is no answer: the agent failed, ran out of time, or could not be reached."""


class CaseScore(BaseModel):
    scorer: str = Field(description="Such as `llm_judge` or `sql_tool`. A tool scorer may appear once for each call.")
    value: float | None = Field(None, description="On the scorer's own scale, which for `llm_judge` is the rubric's.")
    state: State = "scored"
    reason: str = ""
    tool_name: str | None = None

    @model_validator(mode="after")
    def _has_a_value_when_scored(self) -> Self:
        if (self.value is None) == (self.state == "scored"):
            raise ValueError("a score has a value exactly when its state is `scored`")
        return self


class CaseOutcome(NamedTuple):
    """What a run's figures need of a result."""

    failed: bool
    execution_time: float
    scores: dict[str, float | None]
    missing: dict[str, str]
    """Why the agent gave no answer, or else why each scorer that has no value has none."""


class CaseResult(BaseModel):
    """One repetition of one case."""

    number: int = Field(0, description="Its place in the run, from 0.")
    case_id: str
    case_key: str = Field(description="From the case's content, so the same in every run. Copies of a case share it.")
    repetition: int = 0
    name: str = ""
    inputs: Any = None
    expected_output: Any = None
    output: Any = None
    tool_calls: list[ToolCall] = []
    error: str | None = Field(None, description="Why the agent gave no answer.")
    scores: list[CaseScore] = []
    properties: dict[str, float | None] = Field({}, description="The mean of each offline property in its session.")
    evaluators: dict[str, int] = Field({}, description="The version of each one's evaluator. 1 where none is given.")
    session_id: str = ""
    session_url: str = ""
    execution_time: float = Field(0, description="Seconds from the question to the answer.")

    def values(self) -> dict[str, float | None]:
        """One value for each scorer that applies: the mean of its scores, or None if any of them is missing."""
        found: dict[str, list[float]] = {}
        missing = set()
        for score in self.scores:
            if score.state != "not_applicable":
                values = found.setdefault(score.scorer, [])
                if score.value is None:
                    missing.add(score.scorer)
                else:
                    values.append(score.value)
        return {name: None if name in missing else sum(values) / len(values) for name, values in found.items()}

    def outcome(self) -> CaseOutcome:
        values = self.values()
        unscored = (score for score in self.scores if score.value is None and values.get(score.scorer) is None)
        missing = {"agent": self.error} if self.error else {score.scorer: score.reason[:500] for score in unscored}
        return CaseOutcome(self.error is not None, self.execution_time, values, missing)


class RunOptions(Strict):
    repetitions: int = Field(1, ge=1, le=100, description="How many times each case is run.")
    concurrency: int = Field(4, ge=1, le=64, description="How many cases are run at once.")
    version: Name | None = Field(None, description="The version that the sessions get. By default the agent's.")


class Run(RunOptions):
    id: str
    project: str = ""
    eval_set_id: str = ""
    eval_set_name: str = ""
    eval_set_hash: str = ""
    agent_config_id: str = ""
    agent_name: str = ""
    agent_config_hash: str = ""
    llm_name: str | None = Field(None, description="The agent's model, where it is known.")
    judge: str | None = Field(None, description="The judge's identity. None when there was no judge.")
    grading: Grading = Field(Grading(), description="The rubric and the choice of scorers that it was run with.")
    runs_on_client: bool = Field(False, description="The SDK or `steplens eval` calls the agent, not the server.")
    run_status: RunStatus = "RUNNING"
    error: str | None = Field(None, description="Why the status is ERROR.")
    created_at: datetime | None = None
    finished_at: datetime | None = None
    num_cases: int = 0
    total: int = Field(0, description="Cases times repetitions.")
    done: int = 0
    failed: int = Field(0, description="How many of those done got no answer from the agent.")
    scores: dict[str, float | None] = Field({}, description="The mean per scorer.")
    score_details: dict[str, Mean] = Field({}, description="Each scorer's mean, with its denominator.")
    properties: dict[str, Mean] = Field({}, description="The mean of each offline property, over sessions.")
    mean_execution_time: float | None = Field(None, description="Seconds, over the answers that were given.")
    notes: list[str] = Field([], description="The first reason for each kind of missing score.")


class RunReport(Run):
    """A run with all its results: the JSON report, and what the gate compares."""

    results: list[CaseResult] = Field([])


class RunList(BaseModel):
    data: list[Run]
    total: int


class CaseFromSession(Strict):
    session_id: Name = Field(min_length=1)
    version: Name | None = None
    turn: int | None = Field(None, ge=1, description="From 1. By default that of the first failure, else the first.")
    inputs: Any = Field(None, description="By default the user's message, with the conversation before it.")
    expected_output: Any = Field(None, description="By default the logged reply and calls, unless the session is bad.")
    name: Name | None = None
