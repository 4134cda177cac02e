import random

import pytest

from steplens.calibration.agreement import measure, worst_disagreements
from steplens.calibration.examples import Example, Label
from steplens.calibration.thresholds import fit_thresholds, with_fits
from steplens.schemas.scores import ScoringRules


def example(name, good, value, length=1, domain="", pair=None, task=None, **fields):
    label = Label(dataset="d", domain=domain, task=task or str(name), pair=pair, session_id=str(name), good=good)
    fields = {"level": "message", "source": "offline", "property": "tool_calling", "reason": ""} | fields
    return Example(label=label, value=value, flagged=value is not None and value < 0.5, length=length, **fields)


def test_rows_for_the_whole_its_pairs_and_each_domain():
    whole, pairs, first, second = measure(
        [
            example(1, True, 0.9, 1, "a", "p"),
            example(2, False, 0.2, 5, "a", "p"),
            example(3, True, 0.6, 2, "a", "q"),
            example(4, False, 0.6, 6, "a", "q"),
            example(5, False, 0.95, 7, "b"),
        ]
    )
    assert (whole.auroc, pairs.auroc, pairs.pair_accuracy) == pytest.approx((3.5 / 6, 3.5 / 4, 0.75))
    assert (whole.length_auroc, whole.length_prefers, whole.length_pair_accuracy) == (1, "shorter", 1)
    assert (first.domain, second.domain, second.auroc, second.recall) == ("a", "b", None, 0)


def test_what_is_unscored_lowers_coverage_and_nothing_else():
    [row] = measure(
        [example(1, True, 0.9, pair="p"), example(2, False, None, pair="p"), example(3, False, 0.1, pair="q")]
    )
    assert (row.labelled, row.scored, row.auroc, row.recall, row.pair_accuracy) == (3, 2, 1, 1, None)


def test_sources_are_never_mixed():
    rows = measure(example(n, bool(n), abs(n - (s == "judge")), source=s) for n in (0, 1) for s in ("offline", "judge"))
    assert {row.source: row.auroc for row in rows} == {"offline": 1, "judge": 0}


def test_the_worst_false_alarms_and_misses_take_turns():
    values = {
        "a": (True, 0.4),
        "b": (True, 0.1),
        "c": (False, 0.7),
        "d": (False, 1),
        "e": (True, 1),
        "f": (False, None),
    }
    found = worst_disagreements([example(name, *each) for name, each in values.items()], most=3)
    assert [each.session_id for each in found] == ["b", "d", "a"]


def test_a_better_threshold_is_adopted_and_other_rules_stay():
    rules = ScoringRules(thresholds={"other": 0.3}, forgive_recovered=False)
    [fit] = fit_thresholds([example(n, n % 2 == 0, 0.7 if n % 2 else 0.9) for n in range(40)], rules)

    assert (fit.fitted, fit.current_kappa, fit.cross_validated_kappa, fit.adopted) == (0.8, 0, 1, True)
    assert with_fits(rules, [fit]) == ScoringRules(
        thresholds={"other": 0.3, "tool_calling": 0.8}, forgive_recovered=False
    )


def test_a_threshold_that_only_suits_one_task_is_not_adopted():
    examples = [example(n, False, 0.6, task="odd") for n in range(20)] + [example(n, True, 0.9) for n in range(20, 40)]
    [fit] = fit_thresholds(examples, ScoringRules())
    assert (fit.fitted, fit.cross_validated_kappa, fit.adopted) == (0.75, 0, False)


def test_a_fault_that_another_property_explains_does_not_move_the_threshold():
    examples = [example(n, n % 2 == 0, 0.7 if n % 2 else 0.9, flagged_otherwise=n % 2 == 1) for n in range(40)]
    [fit] = fit_thresholds(examples, ScoringRules())
    assert (fit.fitted, fit.adopted) == (0.5, False)


def test_too_few_labels_fit_nothing():
    [fit] = fit_thresholds([example(n, n > 3, 0.6 + n / 100) for n in range(30)], ScoringRules())
    assert (fit.fitted, fit.adopted) == (None, False)
    assert "10 bad labels" in fit.reason


def test_the_order_of_examples_does_not_matter():
    generator = random.Random(3)
    examples = [example(n, generator.random() < 0.5, generator.random(), task=str(n // 3)) for n in range(60)]
    shuffled = generator.sample(examples, len(examples))
    assert measure(examples) == measure(shuffled)
    assert fit_thresholds(examples, ScoringRules()) == fit_thresholds(shuffled, ScoringRules())
