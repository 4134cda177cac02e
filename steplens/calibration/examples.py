"""A label beside the score that it tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from steplens.schemas.results import Rollup, ScoredInteraction
from steplens.schemas.scores import ScoringRules, Source

Level = Literal["message", "session"]
OVERALL = "overall"
"""In place of a property: the score and verdict of the whole message or session."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Label:
    dataset: str
    """A file's name, or a project's."""
    domain: str = ""
    task: str
    """Labels of one task are not independent, so they are resampled and held out together."""
    pair: str | None = None
    session_id: str
    good: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Example:
    label: Label
    level: Level
    source: Source
    property: str = OVERALL
    interaction_id: str | None = None
    value: float | None
    """None if it was not scored."""
    flagged: bool
    """Whether the verdict was `bad`."""
    flagged_otherwise: bool = False
    """The label is an overall one, and another property fails: this one's threshold cannot change the verdict."""
    length: int
    reason: str


def message_examples(
    label: Label, steps: Sequence[ScoredInteraction], source: Source, rules: ScoringRules, name: str | None = None
) -> Iterator[Example]:
    """A message is as good as its worst call. A label that names no property tests the overall score and each one."""
    if name:
        yield _property_example(label, steps, source, rules, name)
        return
    parts = [
        _property_example(label, steps, source, rules, name)
        for name in dict.fromkeys(name for step in steps for name in step.scores)
    ]
    deciding = [part for part in parts if part.value is not None and part.property not in rules.ignored_properties]
    worst = min(deciding, key=lambda part: (not part.flagged, part.value), default=None)
    lowest = min((part.value for part in deciding if part.value is not None), default=None)
    yield replace(
        worst or _property_example(label, steps, source, rules, OVERALL),
        property=OVERALL,
        value=lowest,
        length=_length(steps, OVERALL),
    )
    for part in parts:
        yield replace(part, flagged_otherwise=any(other.flagged for other in deciding if other is not part))


def _property_example(
    label: Label, steps: Sequence[ScoredInteraction], source: Source, rules: ScoringRules, name: str
) -> Example:
    scored = [(s.value, s.reason, step.id) for step in steps if (s := step.scores.get(name)) and s.value is not None]
    value, reason, interaction_id = min(scored, default=(None, "", None))
    return Example(
        label=label,
        level="message",
        source=source,
        property=name,
        interaction_id=interaction_id,
        value=value,
        flagged=value is not None and value < rules.threshold(name),
        length=_length(steps, name),
        reason=reason,
    )


def _length(steps: Sequence[ScoredInteraction], name: str) -> int:
    """Of the text that the property judges. Parallel calls share one plan."""
    if name == "tool_completeness":
        return sum(len(step.tool_response or "") for step in steps)
    return sum(len(step.action or "") for step in steps) + sum(len(step.output) for step in steps[:1])


def session_examples(
    label: Label, rollup: Rollup, source: Source, rules: ScoringRules, name: str | None = None
) -> Iterator[Example]:
    """The session's score and verdict; for a label that names a property, also that property's mean and minimum."""
    whole = Example(
        label=label,
        level="session",
        source=source,
        value=None if rollup.verdict == "unknown" else rollup.score,
        flagged=rollup.verdict == "bad",
        length=rollup.interaction_count,
        reason=rollup.reason,
    )
    yield whole
    if name:
        summary = rollup.scores.get(name)
        flagged = summary is not None and summary.min is not None and summary.min < rules.threshold(name)
        yield replace(whole, property=name, value=summary.mean if summary else None, flagged=flagged)
