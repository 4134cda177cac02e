import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.gate_power import DROP, SCENARIOS, rates
from steplens.experiments.gate.statistics import holm, paired, sign_flip_test


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_equal_agents_fail_at_most_one_time_in_twenty(scenario):
    assert np.mean([rates(scenario, cases, 0, 250)["fail"] for cases in (20, 100)]) <= 0.05


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_a_ten_point_drop_is_found_in_500_cases(scenario):
    assert rates(scenario, 500, DROP, 40)["fail"] >= 0.85


@given(st.lists(st.integers(-100, 100), max_size=7))
def test_the_sign_flip_test_counts_every_pattern(others):
    values = [-100, *others]
    patterns = list(itertools.product((1, -1), repeat=len(values)))
    expected = sum(np.dot(signs, values) <= sum(values) for signs in patterns) / len(patterns)
    assert sign_flip_test(np.array(values) / 100) == pytest.approx(expected)


def test_the_normal_limit_takes_over_smoothly():
    exact, limit = (sign_flip_test(np.linspace(-1, 0.85, count)) for count in (200, 201))
    assert limit == pytest.approx(exact, abs=0.002) and 0.01 < exact < 0.05


def test_the_interval_covers_the_true_difference():
    random = np.random.default_rng(0)
    samples = random.choice([-1.0, 0.0, 1.0], (500, 100), p=[0.15, 0.8, 0.05])
    estimates = [paired(each, each, 0.95) for each in samples]
    assert 0.93 <= np.mean([each.low <= -0.1 <= each.high for each in estimates]) <= 0.99


def test_holm():
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])
