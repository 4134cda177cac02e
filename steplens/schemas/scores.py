"""Scores, and the rules that turn them into verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

State = Literal["scored", "not_applicable", "waiting", "sampled_out", "over_budget", "error"]
Source = Literal["offline", "judge", "user"]
Verdict = Literal["good", "bad", "unknown"]
Fraction = Annotated[float, Field(ge=0, le=1)]

PROPERTIES = ("tool_calling", "planning_efficiency", "tool_completeness", "instruction_following")
DEFAULT_THRESHOLD = 0.5


@dataclass(slots=True)
class Score:
    """One property of one interaction."""

    value: Fraction | None = None
    """Higher is better. None unless the state is `scored`."""
    reason: str = ""
    fault: str | None = None
    """A stable code, such as `unknown_tool`."""
    evidence: Sequence[str] = ()
    """Short verbatim quotes from the session."""
    argument: str | None = None
    """The tool argument at fault, if there is one."""
    state: State = "scored"
    source: Source = "offline"


Scores = dict[str, Score]
"""An interaction's scores, by property."""


@dataclass(slots=True)
class Annotation:
    """A person's verdict. `good` and `bad` override the estimate."""

    verdict: Verdict
    reason: str = ""


@dataclass(slots=True)
class Outcome:
    """How an interaction or a session went."""

    verdict: Verdict
    score: float | None
    reason: str = ""
    first_failure: int | None = None
    """For a session: the position of its first failing interaction."""


class ScoringRules(BaseModel):
    """A project's thresholds and rollup rule."""

    model_config = ConfigDict(extra="forbid")

    thresholds: dict[str, Fraction] = Field(
        {}, description="Per property: a value under it is bad. The default is 0.5."
    )
    ignored_properties: list[str] = Field([], description="Properties that are scored but decide no verdict.")
    forgive_recovered: bool = Field(True, description="A fault that the agent recovered from does not fail a session.")

    def threshold(self, name: str) -> float:
        return self.thresholds.get(name, DEFAULT_THRESHOLD)
