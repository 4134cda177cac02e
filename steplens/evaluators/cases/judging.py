"""The questions that scorers put to the judge."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, FiniteFloat, field_validator

from steplens.evaluators.cases.outcomes import NO_JUDGE, Context, Outcome, Unscorable, shortened
from steplens.evaluators.cases.rubric import Scale
from steplens.evaluators.judge.client import Content
from steplens.evaluators.judge.errors import PromptTooLong
from steplens.evaluators.judge.quoting import quoted

_SECTION_CHARACTERS = (60_000, 12_000, 2_400)
"""How much of each text is shown, at first and whenever the prompt proves too long for the judge."""


class Grade(BaseModel):
    reason: str
    score: FiniteFloat


def ask(
    context: Context,
    instructions: str,
    sections: Mapping[str, Any],
    scale: Scale | None = (0, 1),
    attachments: Sequence[Mapping[str, Any]] = (),
) -> Outcome:
    """The judge's score for the case's inputs and `sections`. A score outside `scale` is asked for again."""
    if context.judge is None:
        raise Unscorable(NO_JUDGE)
    sections = {"Inputs": context.inputs, **sections}
    for most in _SECTION_CHARACTERS:
        text = "\n\n".join(quoted(name, shortened(value, most)) for name, value in sections.items())
        content: Content = [{"type": "text", "text": text}, *attachments] if attachments else text
        try:
            grade = context.judge.ask(instructions, content, _grade_on(scale)).reply
        except PromptTooLong as error:
            too_long = error
            continue
        cut = any(len(shortened(value, most + 1)) > most for value in sections.values())
        note = f" (The judge saw at most {most:,} characters of each text.)" if cut else ""
        return Outcome(grade.score, grade.reason + note)
    raise too_long


@lru_cache(maxsize=256)
def _grade_on(scale: Scale | None) -> type[Grade]:
    if scale is None:
        return Grade
    low, high = scale

    # A validator, since endpoints differ on whether a schema may have bounds.
    class BoundedGrade(Grade):
        @field_validator("score")
        @classmethod
        def _is_on_the_scale(cls, score: float) -> float:
            if not low <= score <= high:
                raise ValueError(f"must be from {low:g} to {high:g}")
            return score

    return BoundedGrade
