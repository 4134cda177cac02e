"""What every scorer works with and returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from steplens.evaluators.judge.client import Judge
from steplens.schemas.errors import SteplensError
from steplens.schemas.evaluations import EvaluationSet
from steplens.schemas.jsontext import as_text
from steplens.schemas.media import without_inline_files

NO_JUDGE = "No judge is configured; set STEPLENS_JUDGE_MODEL."


class Unscorable(SteplensError):
    """A score cannot be given, through no fault of the agent."""


@dataclass(slots=True)
class Context:
    inputs: Any
    evaluation_set: EvaluationSet
    judge: Judge | None


@dataclass(slots=True)
class Outcome:
    value: float
    reason: str
    appeal: Callable[[], Outcome] | None = None
    """Asks the judge, whose outcome replaces this one. It is called only for the call that is chosen to be scored."""


def shortened(value: Any, most: int = 200) -> str:
    """The text of a value. What is too long loses its middle."""
    text = without_inline_files(as_text(value))
    if len(text) <= most:
        return text
    return f"{text[: most * 3 // 4]} [… {len(text) - most:,} characters left out …] {text[-(most // 4) :]}"
