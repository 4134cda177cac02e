"""Fits each property's threshold to labels, and checks it on tasks that it was not fitted on."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from pydantic import BaseModel, Field

from steplens.calibration.examples import OVERALL, Example
from steplens.calibration.statistics import MIN_TASKS, Confusion, Flags, Floats, codes
from steplens.schemas.scores import ScoringRules, Source

FOLDS = 5
MIN_PER_CLASS = 10
MIN_GAIN = 0.02
"""In cross-validated kappa. A smaller gain is not worth rescoring a project for."""


class Fit(BaseModel):
    property: str
    labelled: int
    current: float
    current_kappa: float | None
    fitted: float | None = Field(description="The threshold with the highest kappa on all the labels.")
    cross_validated_kappa: float | None = Field(description="Of verdicts by thresholds fitted on other tasks.")
    cross_validated_false_alarm_rate: float | None
    adopted: bool
    reason: str


def fit_thresholds(examples: Iterable[Example], rules: ScoringRules, source: Source = "offline") -> list[Fit]:
    groups: dict[str, list[Example]] = defaultdict(list)
    for example in examples:
        usable = example.level == "message" and example.source == source and example.value is not None
        if usable and example.property not in (OVERALL, *rules.ignored_properties):
            groups[example.property].append(example)
    return [_fit(name, group, rules.threshold(name)) for name, group in sorted(groups.items())]


def with_fits(rules: ScoringRules, fits: Iterable[Fit]) -> ScoringRules:
    adopted = {fit.property: fit.fitted for fit in fits if fit.adopted and fit.fitted is not None}
    return rules.model_copy(update={"thresholds": rules.thresholds | adopted})


def _fit(name: str, group: Sequence[Example], current: float) -> Fit:
    good = np.array([example.label.good for example in group], dtype=bool)
    # What another property fails is bad under any threshold of this one.
    values = np.array([-1 if example.flagged_otherwise else example.value for example in group], dtype=float)
    tasks = codes([(example.label.dataset, example.label.task) for example in group])
    before = Confusion.of(good, values < current).kappa
    fitted, after, adopted = None, None, False
    reason = f"It needs {MIN_PER_CLASS} good and {MIN_PER_CLASS} bad labels, from {MIN_TASKS} tasks."
    if min(good.sum(), (~good).sum()) >= MIN_PER_CLASS and len(set(tasks)) >= MIN_TASKS:
        flagged = np.zeros(len(group), dtype=bool)
        for fold in range(FOLDS):
            held = tasks % FOLDS == fold
            flagged[held] = values[held] < _best_threshold(good[~held], values[~held], current)
        fitted, after = _best_threshold(good, values, current), Confusion.of(good, flagged)
        adopted = fitted != current and (after.kappa or 0) >= max(before or 0, 0) + MIN_GAIN
        reason = f"It agrees {'better' if adopted else 'no better'} on tasks that it was not fitted on."
    return Fit(
        property=name,
        labelled=len(group),
        current=current,
        current_kappa=before,
        fitted=fitted,
        cross_validated_kappa=after.kappa if after else None,
        cross_validated_false_alarm_rate=after.false_alarm_rate if after else None,
        adopted=adopted,
        reason=reason,
    )


def _best_threshold(good: Flags, values: Floats, current: float) -> float:
    """Halfway between two values that occur. Of equally good thresholds, the nearest to the current one."""
    levels = np.unique(np.append(values[values >= 0], 0))
    candidates = np.append(np.round((levels[1:] + levels[:-1]) / 2, 6), current)
    goods, bads = np.sort(values[good]), np.sort(values[~good])

    def merit(threshold: float) -> tuple[float, float]:
        false_alarms, caught = int(np.searchsorted(goods, threshold)), int(np.searchsorted(bads, threshold))
        kappa = Confusion(caught, len(bads) - caught, false_alarms, len(goods) - false_alarms).kappa
        return kappa or 0, -abs(threshold - current)

    return float(max(candidates, key=merit))
