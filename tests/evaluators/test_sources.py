import pytest

from steplens.evaluators import sources
from steplens.evaluators.report import evaluate
from steplens.schemas.feedback import AnnotationRequest, Feedback
from steplens.schemas.scores import Annotation, Score, ScoringRules
from steplens.schemas.session import Interaction, Session

NAME = "tool_calling"


@pytest.fixture(autouse=True)
def offline_scores_are_the_responses(monkeypatch):
    def score(session):
        return [{NAME: Score(float(step.tool_response))} for step in session.interactions]

    monkeypatch.setattr(sources, "score_interactions", score)


def session_scoring(*values):
    steps = [Interaction(type="tool_use", id=f"i{n}", tool_response=str(value)) for n, value in enumerate(values)]
    return Session(session_id="s", interactions=steps)


def judged(session, position, value, **more):
    step, scores = session.interactions[position], {NAME: Score(value, source="judge"), **more}
    return Feedback(source="judge", session_id="s", interaction_id=step.id, scores=scores, basis=step.fingerprint())


def judged_whole(session, verdict, score, first_failure=None):
    outcome = {"verdict": verdict, "score": score, "first_failure": first_failure}
    return Feedback(source="judge", session_id="s", basis=session.fingerprint(), **outcome)


def annotated(interaction_id=None, **fields):
    return AnnotationRequest(session_id="s", interaction_id=interaction_id, **fields).as_feedback()


def views(session, *feedback):
    return {view.view: view for view in evaluate(session, feedback, ScoringRules(forgive_recovered=False))}


def summary(view):
    return view.rollup.verdict, view.rollup.source, view.rollup.first_failure


def test_each_score_comes_from_the_best_source_and_no_mean_mixes_them():
    session = session_scoring(0.9, 0.8, 0.7)
    found = views(session, judged(session, 0, 0.75), judged(session, 1, 1), annotated("i0", scores={NAME: 0.6}))
    shown = [(each.scores[NAME].value, each.scores[NAME].source) for each in found["best"].interactions]
    assert shown == [(0.6, "user"), (1, "judge"), (0.7, "offline")]
    means = {name: (view.rollup.scores[NAME].mean, view.rollup.scores[NAME].source) for name, view in found.items()}
    assert means == {
        "offline": (0.8, "offline"),
        "judge": (0.875, "judge"),
        "user": (0.6, "user"),
        "best": (0.6, "user"),
    }
    assert (found["best"].rollup.score, found["best"].rollup.source) == (found["offline"].rollup.score, "offline")


def test_the_judge_decides_a_session_only_once_it_has_seen_all_of_it():
    session = session_scoring(0.9, 0.9)
    feedback = judged(session, 0, 1), judged(session, 1, 0), judged_whole(session, "bad", 0.25, "i1")
    assert summary(views(session, *feedback)["best"]) == ("bad", "judge", "i1")
    assert summary(views(session, feedback[0])["judge"]) == ("unknown", "judge", None)
    changed = views(session_scoring(0.9, 0.8), *feedback)
    assert [each.scores[NAME].state for each in changed["judge"].interactions] == ["scored", "waiting"]
    assert summary(changed["best"]) == ("good", "offline", None)


def test_a_failure_of_the_judge_is_neither_a_zero_nor_a_pass():
    session = session_scoring(0.9)
    found = views(session, judged(session, 0, 1, planning_efficiency=Score(state="error", source="judge")))
    assert (found["judge"].interactions[0].verdict, found["judge"].interactions[0].score) == ("unknown", None)


@pytest.mark.parametrize(
    ("values", "annotations", "expected"),
    [
        ((0.9, 0.9), [annotated(verdict="bad")], ("bad", "user", None)),
        ((0.1, 0.9), [annotated(verdict="good")], ("good", "user", None)),
        ((0.9, 0.9), [annotated("i1", verdict="bad")], ("bad", "user", "i1")),
        ((0.9, 0.9), [annotated("i1", scores={"tone": 0.1})], ("bad", "user", "i1")),
        ((0.1, 0.9), [annotated("i0", verdict="good")], ("good", "user", None)),
        ((0.1, 0.9), [annotated("i0", scores={NAME: 0.9})], ("good", "user", None)),
        ((0.1, 0.9), [annotated("i0", scores={"tone": 0.9})], ("bad", "offline", "i0")),
        ((0.1, 0.1), [annotated("i0", verdict="good")], ("bad", "offline", "i1")),
        ((0.1, 0.9), [annotated(verdict="good"), annotated()], ("bad", "offline", "i0")),
        ((0.9, 0.9), [annotated("i1", scores={"tone": 0.1}), annotated("i1")], ("good", "offline", None)),
        ((0.1, 0.9), [annotated(verdict="unknown")], ("bad", "offline", "i0")),
        ((0.1, 0.9), [annotated(verdict="good", version="another")], ("bad", "offline", "i0")),
    ],
)
def test_people_override_the_estimate(values, annotations, expected):
    found = views(session_scoring(*values), *annotations)
    assert summary(list(found.values())[-1]) == expected
    assert found["offline"].rollup.score == views(session_scoring(*values))["offline"].rollup.score


def test_an_unrelated_value_does_not_set_the_judge_aside():
    session = session_scoring(0.9, 0.9)
    whole = judged_whole(session, "bad", 0, "i0")
    assert summary(views(session, whole, annotated("i0", scores={"tone": 1}))["best"]) == ("bad", "judge", "i0")
    assert summary(views(session, whole, annotated("i0", verdict="good"))["best"]) == ("good", "user", None)


def test_a_logged_annotation_leaves_the_offline_score_alone():
    session = session_scoring(0.9, 0.8)
    session.interactions[0].annotation = Annotation("bad")
    found = views(session)
    assert summary(found["best"]) == ("bad", "user", "i0")
    assert found["offline"].rollup.score == views(session_scoring(0.9, 0.8))["offline"].rollup.score
