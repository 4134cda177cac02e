"""Tells a change from noise. The bars are high, because the question is asked again every few minutes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from steplens.storage.windows import Window

_FEWEST_SESSIONS = 30
_STANDARD_ERRORS = 4
_FEWEST_FAILURES = 5
_CHANCE = 1e-4


class Change(NamedTuple):
    before: float
    now: float
    sessions: int
    is_beyond_noise: bool


def score_change(windows: Sequence[Window]) -> Change | None:
    """The newest window against the others. None when either side has too few sessions to say."""
    latest, *earlier = windows
    count = sum(window.sessions for window in earlier)
    if latest.age or min(latest.sessions, count) < _FEWEST_SESSIONS:
        return None
    mean = sum(window.sessions * window.mean for window in earlier) / count
    between = sum(window.sessions * (window.mean - mean) ** 2 for window in earlier) / count
    variance = between + sum(window.sessions * window.variance for window in earlier) / count
    # Traffic differs by the hour, so windows differ by more than sampling alone explains.
    drift = max(between - variance * len(earlier) / count, 0)
    # With the larger variance, a few failures in a project that has next to none are not taken for a drop.
    error = math.sqrt(max(variance, latest.variance) / latest.sessions + variance / count + drift)
    return Change(mean, latest.mean, latest.sessions, mean - latest.mean > _STANDARD_ERRORS * error)


def is_new(failures: int, first_age: int, windows: Sequence[Window]) -> bool:
    """Whether a failure that was always possible would hardly have kept to the windows since it was first seen."""
    since = sum(window.sessions for window in windows if window.age <= first_age)
    total = sum(window.sessions for window in windows)
    if failures < _FEWEST_FAILURES or total - since < _FEWEST_SESSIONS:
        return False
    return (since / total) ** (failures - 1) < _CHANCE
