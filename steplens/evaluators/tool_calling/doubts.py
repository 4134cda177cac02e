"""What a check finds, and how a call's findings become one score."""

from collections.abc import Sequence
from typing import NamedTuple

from steplens.evaluators.text import quote
from steplens.schemas.scores import DEFAULT_THRESHOLD, Score

_WORTH_MENTIONING = 0.9


class Doubt(NamedTuple):
    value: float
    """The call's score if nothing else were amiss. Under 0.5 is a fault; above it, a hint that only ranks."""
    fault: str
    reason: str
    argument: str | None = None
    evidence: Sequence[str] = ()


def combine(doubts: list[Doubt], clean: str) -> Score:
    """The worst doubt counts in full and the next two less, so that a call is not condemned for having many values."""
    if not doubts:
        return Score(1.0, clean)
    doubts.sort(key=lambda doubt: doubt.value)
    worst, value = doubts[0], 1.0
    for doubt, share in zip(doubts, (1, 0.6, 0.3), strict=False):
        value *= doubt.value**share
    value = round(value, 3)
    if worst.value >= _WORTH_MENTIONING:
        return Score(value, clean)
    reason = " ".join(dict.fromkeys(doubt.reason for doubt in doubts[:2] if doubt.value < _WORTH_MENTIONING))
    fault = worst.fault if value < DEFAULT_THRESHOLD else None
    return Score(value, reason, fault, [quote(text) for text in worst.evidence if text], worst.argument)


def shown(value: object) -> str:
    """A value as a reason names it."""
    text = str(value)
    text = text if len(text) <= 60 else f"{text[:60]}…"
    return f'"{text}"' if isinstance(value, str) else text
