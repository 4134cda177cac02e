"""A score's values on both sides, grouped by the case that they belong to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from steplens.evaluators.cases.rubric import Scale
from steplens.experiments.gate.statistics import TIE, Floats

Integers = NDArray[np.int64]


class Sample:
    """One side's values, each with the number of its case. A missing value is NaN, and is left out."""

    def __init__(self, cases: ArrayLike, values: ArrayLike) -> None:
        numbers = np.asarray(values, np.float64)
        present = ~np.isnan(numbers)
        self.cases: Integers = np.asarray(cases, np.int64)[present]
        self.values: Floats = numbers[present]

    def counts(self, size: int) -> Integers:
        return np.bincount(self.cases, minlength=size)

    def means(self, size: int) -> Floats:
        means: Floats = np.bincount(self.cases, self.values, size) / np.maximum(self.counts(size), 1)
        return means

    def first(self, counts: Integers) -> Sample:
        """The first so many values of each case."""
        order = np.argsort(self.cases, kind="stable")
        cases = self.cases[order]
        kept = np.arange(len(cases)) - np.searchsorted(cases, cases) < counts[cases]
        return Sample(cases[kept], self.values[order][kept])


@dataclass
class Pairs:
    cases: Integers
    before: Floats
    after: Floats
    balanced: Floats
    """The differences when the side with more repetitions of a case is cut to the other's number."""


@dataclass
class Measure:
    name: str
    baseline: Sample
    candidate: Sample
    scale: Scale = (0, 1)
    decides: bool = True

    @property
    def span(self) -> float:
        return self.scale[1] - self.scale[0]

    @cached_property
    def pairs(self) -> Pairs:
        """The cases that both sides scored. Repetitions are correlated, so a case counts once, with their mean."""
        size = int(max(self.baseline.cases.max(initial=0), self.candidate.cases.max(initial=0))) + 1
        shared = np.minimum(self.baseline.counts(size), self.candidate.counts(size))
        cases = np.flatnonzero(shared)
        balanced = self.candidate.first(shared).means(size) - self.baseline.first(shared).means(size)
        return Pairs(cases, self.baseline.means(size)[cases], self.candidate.means(size)[cases], balanced[cases])


def worse_cases(measures: list[Measure], most: int) -> tuple[int, dict[int, dict[str, tuple[float, float]]]]:
    """How many cases fell on any score, and for the `most` that fell furthest, the scores that did."""
    drops: list[tuple[float, int, str, float, float]] = []
    for measure in measures:
        pairs = measure.pairs
        change = (pairs.after - pairs.before) / measure.span
        columns = (column[change < -TIE].tolist() for column in (change, pairs.cases, pairs.before, pairs.after))
        drops += [(fall, case, measure.name, before, after) for fall, case, before, after in zip(*columns, strict=True)]
    listed: dict[int, dict[str, tuple[float, float]]] = {}
    for _, case, name, before, after in sorted(drops):
        if case in listed or len(listed) < most:
            listed.setdefault(case, {})[name] = (round(before, 6), round(after, 6))
    return len({drop[1] for drop in drops}), listed
