"""What the release gate is asked, and what it answers."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from steplens.schemas.evaluations import ToolCall
from steplens.schemas.filters import MAX_PAGE, MetadataPair
from steplens.schemas.logged import Name, Strict, Time
from steplens.schemas.scores import Source

Decision = Literal["pass", "fail", "inconclusive"]
Pairing = Literal["case", "session_id", "first_input", "unpaired"]

EXIT_CODES: dict[Decision, int] = {"pass": 0, "fail": 1, "inconclusive": 3}


class GateOptions(Strict):
    margin: float = Field(0.1, gt=0, le=1, description="A pass rules out a drop of this share of a score's scale.")
    tolerance: float = Field(0.01, ge=0, le=1, description="A proven drop of at most this share does not fail.")
    confidence: float = Field(0.95, ge=0.5, le=0.9999)
    min_cases: int = Field(10, ge=2, description="Fewer cases than this never pass.")
    min_scored: float = Field(0.95, gt=0, le=1, description="A pass needs this share of the answers to be scored.")
    scores: list[Name] = Field([], max_length=100, description="Only these scores decide.")
    max_worse: int = Field(50, ge=0, le=MAX_PAGE, description="How many of the cases that got worse are listed.")

    def gate_options(self) -> GateOptions:
        """Without what a query adds."""
        return GateOptions(**self.model_dump(include=set(GateOptions.model_fields)))


class ComparisonQuery(GateOptions):
    baseline: Name = Field(description="The id of a run.")
    candidate: Name
    project: Name | None = None


class VersionsQuery(ComparisonQuery):
    baseline: Name = Field(description="A version of the agent.")
    source: Source = Field("offline", description="Whose scores are compared.")
    environment: Name | None = None
    since: Time | None = None
    until: Time | None = None
    metadata: list[MetadataPair] = Field([], max_length=20, description="`key=value` pairs of session metadata.")


class Side(BaseModel):
    """One of the two runs or versions."""

    id: str
    name: str
    sessions: int


class ScoreDifference(BaseModel):
    """Every figure is on the score's own scale."""

    name: str
    decision: Decision
    reason: str
    decides: bool = Field(True, description="False for a score that is shown and has no say in the gate's decision.")
    cases: int = Field(description="Cases scored on both sides. When unpaired, the smaller side's sessions.")
    scale: tuple[float, float]
    margin: float
    baseline: float | None = None
    candidate: float | None = None
    difference: float | None = Field(None, description="Candidate minus baseline.")
    low: float | None = Field(None, description="The confidence interval of the difference.")
    high: float | None = None
    p_value: float | None = Field(None, description="One-sided, for a drop, adjusted for the number of scores.")
    worse: int | None = Field(None, description="Cases on which the candidate scored lower. None when unpaired.")
    better: int | None = None


class CaseSide(BaseModel):
    """A case as one side answered it: the baseline's best answer, or the candidate's worst."""

    project: str = ""
    session_id: str = ""
    version: str | None = None
    output: Any = None
    tool_calls: list[ToolCall] = []
    error: str | None = None
    reason: str = ""
    first_failure: str | None = Field(None, description="The id of the session's first failing interaction.")


class WorseCase(BaseModel):
    key: str
    name: str = ""
    inputs: Any = None
    expected_output: Any = None
    scores: dict[str, tuple[float, float]] = Field(description="The scores that fell: before and after, worst first.")
    baseline: CaseSide
    candidate: CaseSide


class Comparison(BaseModel):
    decision: Decision
    reasons: list[str] = Field(description="Why it was decided so.")
    notes: list[str] = []
    kind: Literal["runs", "versions"]
    baseline: Side
    candidate: Side
    pairing: Pairing
    source: Source | None = Field(None, description="Whose scores, when versions are compared.")
    options: GateOptions
    scores: list[ScoreDifference]
    worse_count: int
    worse: list[WorseCase] = Field(description="The largest drop first.")

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.decision]
