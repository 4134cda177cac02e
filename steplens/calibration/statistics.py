"""Measures of agreement. Each is None where it is undefined, such as AUROC with labels of one class."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.intp]

RESAMPLES = 1_000
MIN_TASKS = 5
"""With fewer tasks, resampling them says nothing about the uncertainty."""


def auroc(good: Flags, values: Floats) -> float | None:
    """The chance that a good example has a higher value than a bad one, with ties as half."""
    return _weighted_auroc(good, _ranks(values), np.ones(len(good)))


def auroc_interval(good: Flags, values: Floats, tasks: Codes) -> tuple[float, float] | None:
    """The middle 95% of AUROC over resamples of whole tasks. It is seeded, so the same data gives the same interval."""
    count = int(tasks.max(initial=-1)) + 1
    if count < MIN_TASKS or good.all() or not good.any():
        return None
    ranks, random = _ranks(values), np.random.default_rng(0)
    draws = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(RESAMPLES))
    found = [area for draw in draws if (area := _weighted_auroc(good, ranks, draw[tasks].astype(float))) is not None]
    low, high = np.quantile(found, [0.025, 0.975])
    return float(low), float(high)


def _ranks(values: Floats) -> Codes:
    return np.unique(values, return_inverse=True)[1]


def _weighted_auroc(good: Flags, ranks: Codes, weights: Floats) -> float | None:
    goods, bads = np.bincount(ranks, weights * good), np.bincount(ranks, weights * ~good)
    return _share(float(goods @ (np.cumsum(bads) - bads / 2)), float(goods.sum() * bads.sum()))


def codes(keys: Sequence[Hashable]) -> Codes:
    """A number for each key that does not depend on the order of the examples."""
    numbers = {key: number for number, key in enumerate(sorted(set(keys), key=repr))}
    return np.array([numbers[key] for key in keys], dtype=np.intp)


@dataclass(frozen=True, slots=True)
class Confusion:
    """Verdicts against labels. `bad` is the class to be found."""

    caught: int
    missed: int
    false_alarms: int
    passed: int

    @classmethod
    def of(cls, good: Flags, flagged: Flags) -> Confusion:
        return cls(*(int(np.sum(a & b)) for a in (~good, good) for b in (flagged, ~flagged)))

    @property
    def precision(self) -> float | None:
        return _share(self.caught, self.caught + self.false_alarms)

    @property
    def recall(self) -> float | None:
        return _share(self.caught, self.caught + self.missed)

    @property
    def false_alarm_rate(self) -> float | None:
        return _share(self.false_alarms, self.false_alarms + self.passed)

    @property
    def kappa(self) -> float | None:
        """Cohen's. With labels of one class it could only be 0, which would read as a finding."""
        bad, good = self.caught + self.missed, self.false_alarms + self.passed
        flagged, unflagged = self.caught + self.false_alarms, self.missed + self.passed
        surplus = 2 * (self.caught * self.passed - self.missed * self.false_alarms)
        return _share(surplus, flagged * good + bad * unflagged) if bad and good else None


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None
