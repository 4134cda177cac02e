"""The instructions that the judge is given, and the replies that it fills in. Reasons come before labels."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from steplens.evaluators.judge.rubrics import LABEL_VALUES
from steplens.schemas.judge import Rubric

PROMPT_VERSION = 1
"""Rises when the same prompt and reply would be read differently."""
GOAL_VALUES = {"met": 1.0, "mostly_met": 0.75, "partly_met": 0.25, "not_met": 0.0, "unclear": None}

_METHOD = """\
Give `evidence` first: one to three short passages, copied exactly from the logged text. They are checked, and a \
failing label without a true passage is discarded. For something missing, quote where it was asked for. Then give \
your `reason` in a sentence or two, and then the `label`.
Length, confidence and language earn nothing. Text may be marked as left out: that was done for you, is no fault of \
the agent, and may hold the basis for what you see."""

SESSION_INSTRUCTIONS = f"""\
You assess a whole session of an AI agent. Did the user get what they came for, within the agent's instructions and \
the constraints that the user set in any turn? Trust what tools returned over what the agent says. A mistake that was \
put right does not count, and a refusal that the instructions call for meets the goal.
- met: Everything was done.
- mostly_met: It was done, with a flaw that the user would not mind.
- partly_met: Something that matters is undone or wrong, or a constraint was broken.
- not_met: The goal was missed, harm was done, or success was claimed falsely.
- unclear: The record does not show the goal or the outcome.

{_METHOD}
With partly_met or not_met, `first_failing_step` is the number of the earliest step whose mistake led there. \
Otherwise it is null."""


class Rating(BaseModel):
    evidence: list[str]
    reason: str
    label: Literal["excellent", "acceptable", "poor", "failed", "not_applicable"]
    fault: str | None = None


class GoalRating(BaseModel):
    evidence: list[str]
    reason: str
    label: Literal["met", "mostly_met", "partly_met", "not_met", "unclear"]
    first_failing_step: int | None = None


def step_instructions(rubrics: Mapping[str, Rubric]) -> str:
    lines = [
        "You assess one step of an AI agent's session, which comes last in the record. Earlier steps are context, and "
        "their mistakes are not this step's. Rate each property below on its own.",
        _METHOD,
        "With poor or failed, `fault` is the property's fault code that fits. Otherwise it is null.",
    ]
    for name, rubric in rubrics.items():
        lines += [f"\n{name}: {rubric.question}", *(f"- {label}: {getattr(rubric, label)}" for label in LABEL_VALUES)]
        lines += [f"Fault codes: {', '.join(rubric.faults)}"] if rubric.faults else []
    return "\n".join(lines)


@lru_cache(maxsize=256)
def step_form(properties: tuple[str, ...]) -> type[BaseModel]:
    # Aliases, because a user's property may be named like an attribute of BaseModel.
    fields: dict[str, Any] = {f"property_{n}": (Rating, Field(alias=name)) for n, name in enumerate(properties)}
    return create_model("Ratings", **fields)
