"""What a check noticed about one interaction, and how several such findings make one score."""

from collections.abc import Sequence
from dataclasses import dataclass

from steplens.schemas.scores import DEFAULT_THRESHOLD, Score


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
