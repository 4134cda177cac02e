"""Intervals and tests for a difference in mean score. Scores lie between 0 and 1 here."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import stdtr, stdtrit

Floats = NDArray[np.float64]

TIE = 1e-9
_EXACT_UP_TO = 200
_GRID = 100


class Estimate(NamedTuple):
    low: float
    high: float
    p_value: float
    """One-sided, for a drop."""


def paired(differences: Floats, balanced: Floats, confidence: float) -> Estimate:
    """Each case gives one difference. In `balanced`, both sides have the same number of repetitions of it.

    The interval is Student's, with half a case that got wholly worse and half a case that got wholly better added
    (Agresti and Min, 2005). So a few cases that happen to agree do not rule out a fault that strikes rarely.
    """
    count, mean = len(differences), float(differences.mean())
    shrunk = mean * count / (count + 2)
    error = math.sqrt(((float(differences @ differences) + 1) / (count + 2) - shrunk**2) / (count + 2))
    quantile = _t_quantile(count - 1, confidence)
    low, high = _interval(mean, shrunk, quantile * error)
    p_value = sign_flip_test(balanced)
    if p_value < (1 - confidence) / 2 and mean < 0:
        # The added cases are there to hold back a pass, not to cast doubt on a drop that the exact test has shown.
        high = min(0.0, mean + quantile * float(differences.std(ddof=1)) / math.sqrt(count))
    return Estimate(low, high, p_value)


def unpaired(baseline: Floats, candidate: Floats, confidence: float) -> Estimate:
    """Welch's interval, with a lowest and a highest score added to each side (Agresti and Caffo, 2000)."""
    before, after = (np.append(values, (0.0, 1.0)) for values in (baseline, candidate))
    variances = [float(values.var(ddof=1)) / len(values) for values in (before, after)]
    error = math.sqrt(sum(variances))
    freedom = error**4 / (variances[0] ** 2 / (len(baseline) - 1) + variances[1] ** 2 / (len(candidate) - 1))
    mean, shrunk = float(candidate.mean() - baseline.mean()), float(after.mean() - before.mean())
    low, high = _interval(mean, shrunk, _t_quantile(freedom, confidence) * error)
    return Estimate(low, high, float(stdtr(freedom, max(mean, shrunk) / error)))


def sign_flip_test(differences: Floats) -> float:
    """The chance of a drop this large if each difference was as likely to have the other sign.

    That holds for equal agents however skewed the scores are. Sizes are put on a grid so that all sign patterns can
    be counted. With many differences the normal limit is as good.
    """
    changes = differences[np.abs(differences) > TIE]
    if not len(changes):
        return 1.0
    if len(changes) > _EXACT_UP_TO:
        return math.erfc(-float(changes.sum()) / math.sqrt(2 * float(changes @ changes))) / 2
    sizes = np.maximum(1, np.rint(np.abs(changes) / np.abs(changes).max() * _GRID)).astype(int)
    # chances[total]: that the gains add up to this total, for totals up to the one that was seen
    chances = np.zeros(sizes[changes > 0].sum() + 1)
    chances[0] = 1
    for size in sizes:
        chances[size:] += chances[:-size]
    return float(chances.sum() / 2.0 ** len(sizes))


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values adjusted so that the chance of any false alarm among them stays at the level of one test."""
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = adjusted[index] = min(1.0, max(floor, p_values[index] * (len(p_values) - rank)))
    return adjusted


def _interval(mean: float, shrunk: float, half_width: float) -> tuple[float, float]:
    return max(-1.0, min(mean, shrunk) - half_width), min(1.0, max(mean, shrunk) + half_width)


def _t_quantile(freedom: float, confidence: float) -> float:
    return float(stdtrit(freedom, (1 + confidence) / 2))
