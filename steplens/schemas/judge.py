"""The LLM judge as users see it: rubrics, calls, spending, and where a session stands."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from steplens.schemas.filters import Filter, Paging
from steplens.schemas.logged import Strict
from steplens.schemas.scores import State
from steplens.schemas.session import InteractionType

PropertyName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,63}$")]
Anchor = Annotated[str, Field(min_length=1, max_length=500)]
Cause = Literal[
    "judged", "no_judge", "empty", "filtered_out", "sampled_out", "offline_certain",
    "still_open", "queued", "not_asked", "over_budget", "judge_down", "failed",
]  # fmt: skip


class Rubric(Strict):
    """What the judge is asked about one property, and what each label means."""

    applies_to: InteractionType = "generation"
    question: str = Field(min_length=1, max_length=2000)
    excellent: Anchor = Field("Fully.", description="Scores 1.")
    acceptable: Anchor = Field("With small flaws that the user would not mind.", description="Scores 0.75.")
    poor: Anchor = Field("With a flaw that the user would object to.", description="Scores 0.25.")
    failed: Anchor = Field("Not at all.", description="Scores 0.")
    not_applicable: Anchor = "The question does not arise here, or the record does not show enough to answer it."
    faults: list[PropertyName] = Field([], max_length=10, description="Codes for what went wrong, to group by.")


class Rubrics(BaseModel):
    built_in: dict[str, Rubric]
    custom: dict[str, Rubric] = Field(description="This project's own properties.")
    ready_made: dict[str, Rubric] = Field(description="Each is turned on by a PUT with no body.")


class Spending(BaseModel):
    model_config = ConfigDict(frozen=True)

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = Field(None, description="US dollars. Null when no call had a known price.")

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Spending) -> Spending:
        return self._plus(other, 1)

    def __sub__(self, other: Spending) -> Spending:
        return self._plus(other, -1)

    def _plus(self, other: Spending, sign: int) -> Spending:
        return Spending(
            calls=self.calls + sign * other.calls,
            input_tokens=self.input_tokens + sign * other.input_tokens,
            output_tokens=self.output_tokens + sign * other.output_tokens,
            cost=self.cost if other.cost is None else round((self.cost or 0) + sign * other.cost, 10),
        )


class JudgeCall(BaseModel):
    """One question to the judge, and its answer."""

    project: str
    session_id: str
    version: str
    interaction_id: str | None = Field(description="Null for the call about the whole session.")
    model: str
    prompt_version: int
    asked_at: datetime
    instructions: str = Field(description="The system message.")
    prompt: str = Field(description="The user message.")
    left_out: list[str] = Field(description="What was cut to make the prompt fit.")
    reply: str
    error: str | None = None
    spent: Spending = Field(description="Nothing if the answer came from the cache.")
    cached: bool = False


class Standing(BaseModel):
    """Whether the judge has scored a session, and if not, why."""

    state: State
    cause: Cause
    reason: str


class JudgeStatus(BaseModel):
    model: str | None = Field(description="Null when no judge is configured.")
    owed: int = Field(0, description="Sessions that the judge has yet to finish.")
    requested: int = Field(0, description="Those of them that a rescore asked for.")
    obstacle: Standing | None = Field(None, description="What holds the judge up, if anything.")
    spent: Spending = Field(Spending(), description="In the budget's present period, by all projects together.")
    budget_usd: float
    budget_calls: int
    budget_tokens: int
    budget_period: str


class RescoreQuery(Filter):
    force: bool = Field(False, description="Also judge what sampling, the filter or a certain offline score leave out.")


class EstimateQuery(RescoreQuery, Paging):
    pass


class Rescoring(BaseModel):
    sessions: int = Field(0, description="Sessions that match.")
    for_judge: int = Field(0, description="Those that the judge looks at. It is asked only about what changed.")
    skipped: dict[Cause, int] = Field({}, description="The others, by cause.")


class Estimate(Rescoring):
    needed: Spending = Field(Spending(), description="The calls that are not cached. Tokens and cost are estimates.")
    cached_calls: int = 0
    next_cursor: str | None = None
