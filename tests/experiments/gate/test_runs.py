import pytest

from steplens.experiments.gate.runs import compare_runs
from steplens.schemas.comparison import GateOptions
from steplens.schemas.errors import InvalidInput
from steplens.schemas.evaluations import Grading
from tests.support.runs import report

STEADY = [1, 1, 1, 0] * 25


def compare(before, after, **options):
    return compare_runs(report(before), report(after), GateOptions(**options))


@pytest.mark.parametrize(
    ("cases", "decision"),
    [(0, "inconclusive"), (1, "inconclusive"), (5, "inconclusive"), (19, "inconclusive"), (20, "pass"), (100, "pass")],
)
def test_identical_results_pass_only_on_enough_cases(cases, decision):
    assert compare(STEADY[:cases], STEADY[:cases]).decision == decision


def test_a_handful_does_not_pass_by_repetition_or_by_improving():
    assert compare([[1] * 100] * 3, [[1] * 100] * 3).decision == "inconclusive"
    assert compare([0] * 5, [1] * 5).decision == "inconclusive"
    assert compare([0] * 12, [1] * 12).decision == "pass"


def test_repetitions_of_one_case_are_one_piece_of_evidence():
    comparison = compare([[1] * 30] * 20, [[0] * 30] + [[1] * 30] * 19)
    assert comparison.decision == "inconclusive" and comparison.scores[0].p_value == 0.5


def test_a_drop_fails_and_lists_its_cases():
    comparison = compare([[1, 0.5]] * 50, [[0.5, 0]] * 9 + [[0, 0]] + [[0.5, 1]] * 40, max_worse=3)
    [score] = comparison.scores
    assert (comparison.decision, comparison.exit_code, comparison.worse_count) == ("fail", 1, 10)
    assert (score.baseline, score.candidate, score.difference, score.worse, score.better) == (
        0.75,
        0.645,
        -0.105,
        10,
        0,
    )
    assert score.low < -0.105 < score.high < 0
    assert [case.inputs for case in comparison.worse] == ["question 9", "question 0", "question 1"]
    case = comparison.worse[1]
    assert (case.baseline.output, case.candidate.output) == ("answer 1", "answer 0")
    assert (case.scores, case.candidate.reason) == ({"llm_judge": (0.75, 0.25)}, "It is 0.")


def test_cases_pair_whatever_their_order():
    after = report(STEADY)
    after.results.reverse()
    assert compare_runs(report(STEADY), after).scores[0].worse == 0


def test_a_small_steady_drop_fails_unless_it_is_tolerated():
    assert compare([0.8] * 20, [0.77] * 20).decision == "fail"
    assert compare([0.8] * 100, [0.77] * 100, tolerance=0.05).decision == "pass"
    assert compare([0.8] * 100, [0.795] * 100).decision == "pass"


def test_noise_without_evidence_is_inconclusive():
    comparison = compare([0, 1] * 15, [1, 0] * 15)
    assert (comparison.decision, comparison.exit_code) == ("inconclusive", 3) and "margin" in comparison.reasons[0]


@pytest.mark.parametrize(("rubric", "low", "high"), [("Rate from 1 to 5.", 1, 5), ("Score 0-100.", 0, 100)])
def test_a_rubrics_scale_changes_the_figures_and_not_the_decision(rubric, low, high):
    before, after = [0.75, 1] * 20, [0.75, 0.75, 1, 1] * 10
    scaled = (
        report([low + (high - low) * v for v in each], grading=Grading(rubric=rubric)) for each in (before, after)
    )
    [score], [plain] = compare_runs(*scaled).scores, compare(before, after).scores
    assert (score.decision, score.scale, score.margin) == (plain.decision, (low, high), (high - low) / 10)
    assert score.low == pytest.approx(plain.low * (high - low), abs=1e-3)


def test_several_scores_need_more_evidence_each():
    before, after = [1] * 200, [0] * 6 + [1] * 194
    assert compare(before, after).decision == "fail"
    several = ([{"a": value, "b": 1, "c": 1} for value in each] for each in (before, after))
    assert compare(*several).decision != "fail"


def test_a_scorer_that_few_cases_use_holds_back_a_pass_only_if_it_fell():
    def cases(last):
        return [{"text_f1": 1}] * 60 + [{"sql_tool": 1}, {"sql_tool": last}]

    assert compare(cases(1), cases(1)).decision == "pass"
    assert compare(cases(1), cases(0)).decision == "inconclusive"
    assert compare(cases(1), cases(1), scores=["sql_tool"]).decision == "inconclusive"
    assert compare(cases(1), cases(0), scores=["text_f1"]).decision == "pass"
    with pytest.raises(InvalidInput, match="overall, sql_tool, text_f1"):
        compare(cases(1), cases(1), scores=["sql"])


def test_missing_scores_are_not_zeros_and_prevent_a_pass():
    for sides in ([[1] * 100, [1] * 70 + [None] * 30], [[1] * 70 + [None] * 30, [1] * 100]):
        comparison = compare(*sides)
        assert (comparison.decision, comparison.scores[0].difference) == ("inconclusive", 0)
        assert "scored 70 of 100" in comparison.reasons[0]
    assert compare([1] * 100, [1] * 95 + [None] * 5).decision == "pass"
    assert compare([{"a": 1, "b": 1}] * 50, [{"a": 1}] * 50).decision == "inconclusive"
    assert compare([{"a": 1, "b": None}] * 50, [{"a": 1, "b": None}] * 50).decision == "inconclusive"


def test_an_agent_that_does_not_answer_never_passes():
    comparison = compare([1] * 500, ["timed out"] + [1] * 499)
    assert comparison.decision == "inconclusive" and "timed out" in comparison.reasons[0]
    assert comparison.worse[0].candidate.error == "timed out"
    assert compare([1] * 30, ["refused"] * 30).decision == "fail"
    assert compare(["refused"] + [1] * 499, [1] * 500).decision == "inconclusive"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"judge": "another"}, "judge changed"),
        ({"judge": None}, "judge changed"),
        ({"grading": Grading(rubric="Be kind.")}, "rubric changed"),
        ({"grading": Grading(trajectory="strict")}, "choice of scorers"),
        ({"eval_set_hash": "another"}, "cases changed"),
        ({"run_status": "RUNNING"}, "still running"),
        ({"run_status": "ERROR", "error": "cancelled"}, "cancelled"),
        ({"total": 101}, "100 of its 101"),
    ],
)
def test_what_never_passes(change, reason):
    comparison = compare_runs(report(STEADY), report(STEADY, **change))
    assert comparison.decision == "inconclusive" and reason in comparison.reasons[0]


def test_a_drop_under_another_judge_is_not_the_agents():
    assert compare_runs(report([1] * 50), report([0] * 50, judge="stricter")).decision == "inconclusive"


@pytest.mark.parametrize(("scores", "decision"), [(1, "pass"), ({}, "inconclusive")])
def test_a_changed_evaluator_matters_where_its_property_decides(scores, decision):
    runs = report([scores] * 30), report([scores] * 30)
    for run, evaluators in zip(runs, ({}, {"tool_calling": 2}), strict=True):
        for result in run.results:
            result.properties, result.evaluators = {"tool_calling": 1}, evaluators
    assert compare_runs(*runs).decision == decision


def test_offline_properties_decide_only_when_nothing_else_can():
    def decision(scores):
        runs = report([scores] * 30), report([scores] * 30)
        for run, value in zip(runs, (1, 0.5), strict=True):
            for result in run.results:
                result.properties = {"tool_calling": value, "tool_completeness": None}
        return compare_runs(*runs).decision

    assert (decision(1), decision({})) == ("pass", "fail")


@pytest.mark.parametrize("good", [1, 5])
def test_a_range_that_is_not_the_scale_does_not_hide_a_drop(good):
    grading = Grading(rubric="Give the top score if the temperature is between 0 and 100.")
    runs = report([good] * 40, grading=grading), report([0] * 8 + [good] * 32, grading=grading)
    assert compare_runs(*runs).decision == "fail"


@pytest.mark.parametrize("value", [float("nan"), float("inf")])
def test_a_value_that_is_no_number_is_missing(value):
    assert "scored 30 of 40" in compare([1] * 40, [1] * 30 + [value] * 10).reasons[0]
