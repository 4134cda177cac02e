import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from steplens.calibration.statistics import RESAMPLES, Confusion, auroc, auroc_interval, codes

ROWS = st.lists(st.tuples(st.booleans(), st.sampled_from([0, 0.2, 0.5, 0.7, 1])), min_size=2, max_size=40)


@given(ROWS.filter(lambda rows: len({good for good, _ in rows}) == 2))
def test_figures_are_those_of_scikit_learn(rows):
    good, values = map(np.array, zip(*rows, strict=True))
    flagged = values < 0.5
    confusion = Confusion.of(good, flagged)

    assert auroc(good, values) == pytest.approx(metrics.roc_auc_score(good, values))
    assert confusion.kappa == pytest.approx(metrics.cohen_kappa_score(~good, flagged))
    assert confusion.recall == pytest.approx(metrics.recall_score(~good, flagged))
    assert confusion.false_alarm_rate == pytest.approx(metrics.recall_score(good, flagged))
    expected = pytest.approx(metrics.precision_score(~good, flagged)) if flagged.any() else None
    assert confusion.precision == expected


@pytest.mark.parametrize("count", [0, 8])
def test_what_is_undefined_is_none(count):
    good, values = np.ones(count, dtype=bool), np.linspace(0, 1, count)
    confusion = Confusion.of(good, values < 0.5)
    assert (auroc(good, values), auroc_interval(good, values, np.arange(count))) == (None, None)
    assert (confusion.kappa, confusion.recall) == (None, None)


def sample(size):
    random = np.random.default_rng(1)
    good = random.random(size) < 0.6
    return good, good + random.normal(size=size)


def test_the_interval_is_that_of_a_plain_bootstrap_over_tasks():
    (good, values), tasks = sample(120), np.arange(120) // 4
    random = np.random.default_rng(0)
    draws = [(4 * random.integers(30, size=30)[:, None] + np.arange(4)).ravel() for _ in range(RESAMPLES)]
    expected = np.quantile([auroc(good[rows], values[rows]) for rows in draws], [0.025, 0.975])

    assert auroc_interval(good, values, tasks) == pytest.approx(expected)


def test_repeating_a_task_does_not_narrow_the_interval():
    (good, values), tasks = sample(40), np.arange(40)
    repeated = auroc_interval(np.tile(good, 9), np.tile(values, 9), np.tile(tasks, 9))
    assert repeated == pytest.approx(auroc_interval(good, values, tasks))


def test_a_few_tasks_give_no_interval():
    assert auroc_interval(*sample(40), codes(list("abcd") * 10)) is None
