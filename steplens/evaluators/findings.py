"""What a check noticed about one interaction, and the two ways in which findings make one score."""

from collections.abc import Sequence
from dataclasses import dataclass

from steplens.evaluators.text import quote
from steplens.schemas.scores import DEFAULT_THRESHOLD, Score

_WORTH_MENTIONING = 0.9


@dataclass(slots=True)
class Finding:
    value: float
    """The score if nothing else is found. Under 0.5 it is a fault; from there up, only a doubt."""
    reason: str
    fault: str | None = None
    evidence: Sequence[str] = ()
    argument: str | None = None


def combine(findings: Sequence[Finding]) -> Score:
    """The worst finding speaks. Doubts add up, but no number of them makes a fault."""
    worst, headroom = findings[0], 1.0
    for finding in findings:
        headroom *= finding.value / DEFAULT_THRESHOLD - 1
        if finding.value < worst.value:
            worst = finding
    if worst.value < DEFAULT_THRESHOLD:
        return Score(round(worst.value, 4), worst.reason, worst.fault, worst.evidence, worst.argument)
    return Score(round(DEFAULT_THRESHOLD * (1 + headroom), 4), worst.reason, None, worst.evidence)


def multiply(findings: Sequence[Finding], clean: str) -> Score:
    """The worst finding counts in full and the next two less, so doubts can make a fault. Evidence is cut to length."""
    if not findings:
        return Score(1.0, clean)
    ranked = sorted(findings, key=lambda finding: finding.value)
    worst, value = ranked[0], 1.0
    for finding, share in zip(ranked, (1, 0.6, 0.3), strict=False):
        value *= finding.value**share
    value = round(value, 3)
    if worst.value >= _WORTH_MENTIONING:
        return Score(value, clean)
    reason = " ".join(dict.fromkeys(finding.reason for finding in ranked[:2] if finding.value < _WORTH_MENTIONING))
    fault = worst.fault if value < DEFAULT_THRESHOLD else None
    return Score(value, reason, fault, [quote(text) for text in worst.evidence if text], worst.argument)


def shown(value: object) -> str:
    """A value as a reason names it."""
    text = str(value)
    text = text if len(text) <= 60 else f"{text[:60]}…"
    return f'"{text}"' if isinstance(value, str) else text
