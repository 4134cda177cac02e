import numpy as np
import pytest

from steplens.pipeline.alerts.signals import is_new, score_change
from steplens.storage.windows import Window

HOURS = 168


def week(random, sessions, failing, now_failing=None, swing=0.0):
    """Sessions score 0.9 or 0.1. By the hour, the share that fails swings around its mean."""
    shares = failing + swing * np.sin(2 * np.pi * (np.arange(HOURS) / 24 + random.random()))
    shares[0] = shares[0] if now_failing is None else now_failing
    failed = random.binomial(sessions, shares) / sessions
    return [Window(age, sessions, 0.9 - 0.8 * share, 0.64 * share * (1 - share)) for age, share in enumerate(failed)]


def alarms(trials, **traffic):
    random = np.random.default_rng(1)
    changes = (score_change(week(random, **traffic)) for _ in range(trials))
    return sum(change.is_beyond_noise and change.before - change.now >= 0.05 for change in changes)


@pytest.mark.parametrize(
    "traffic",
    [
        {"sessions": 30, "failing": 0.02},
        {"sessions": 30, "failing": 0.3},
        {"sessions": 200, "failing": 0.2},
        {"sessions": 5000, "failing": 0.2, "swing": 0.1},
    ],
)
def test_noise_and_a_daily_rhythm_are_no_drop(traffic):
    assert alarms(1000, **traffic) <= 1


@pytest.mark.parametrize(("sessions", "now_failing"), [(30, 0.7), (200, 0.3), (5000, 0.18)])
def test_a_real_drop_is_seen(sessions, now_failing):
    assert alarms(200, sessions=sessions, failing=0.1, now_failing=now_failing) >= 190


def test_too_few_sessions_say_nothing():
    assert score_change([Window(0, 29, 0, 0), Window(1, 1000, 1, 0)]) is None
    assert score_change([Window(0, 1000, 0, 0)]) is None


def test_a_failure_is_new_only_when_much_traffic_went_without_it():
    windows = [Window(age, 100, 1, 0) for age in range(48)]
    assert is_new(5, 0, windows)
    assert not is_new(4, 0, windows)
    assert not is_new(5, 20, windows)
    assert not is_new(500, 0, windows[:1])
