import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steplens.evaluators import planning_efficiency
from steplens.evaluators.claims import check_claims
from steplens.evaluators.registry import score_interactions
from steplens.evaluators.rollup import interaction_outcome, session_outcome
from steplens.ingest.telemetry.assembly import assemble_spans
from steplens.schemas.scores import Outcome, Score, ScoringRules
from steplens.schemas.session import Interaction, Session
from tests.evaluators.transcripts import call, reply, session, together, user
from tests.support.captures import NAMES, load_capture

RULES = ScoringRules()
ASK = user("What about Paris and Oslo?")
PARIS = call("get_forecast", "drizzle", city="Paris")
OSLO = call("get_forecast", "snow", city="Oslo")
FAILED = call("get_forecast", "Error: upstream timed out", city="Oslo")
ANSWER = reply("Here it is.")


def roll(logged, low=None, rules=RULES):
    """Roll up a judge's scores, which have no fault codes: errors fail, and so do the properties named in `low`."""
    scores = []
    for position, step in enumerate(logged.interactions):
        values = {"tool_completeness": 0.0 if step.error else 1.0} if step.tool_name else {"instruction_following": 1.0}
        values |= dict.fromkeys((low or {}).get(position, "").split(), 0.2)
        scores.append({name: Score(value, f"Low {name}.", source="judge") for name, value in values.items()})
    return session_outcome(logged, scores, [interaction_outcome(each, rules) for each in scores], rules)


def test_an_interaction_is_as_good_as_its_weakest_property():
    scores = {"a": Score(0.9), "b": Score(0.4, "Weak."), "c": Score(state="error")}
    assert interaction_outcome(scores, RULES) == Outcome("bad", 0.4, "Weak.")
    assert interaction_outcome(scores, ScoringRules(thresholds={"b": 0.4})) == Outcome("good", 0.4)
    assert interaction_outcome(scores, ScoringRules(ignored_properties=["b"])) == Outcome("good", 0.9)
    assert interaction_outcome({"c": scores["c"]}, RULES) == Outcome("unknown", None)


def test_clean_ranks_above_recovered_above_failed():
    clean = roll(session(ASK, PARIS, OSLO, ANSWER))
    recovered = roll(session(ASK, together(PARIS, FAILED), OSLO, ANSWER))
    failed = roll(session(ASK, PARIS, FAILED, ANSWER))
    assert [(o.verdict, o.first_failure) for o in (clean, recovered, failed)] == [("good", None)] * 2 + [("bad", 1)]
    assert clean.score == 1 > recovered.score > 0.5 > failed.score
    assert failed.reason == "Step 2, a call to get_forecast, failed and was not made good. Low tool_completeness."


@pytest.mark.parametrize(
    ("steps", "verdict"),
    [
        pytest.param([call("get_forecast", "Error: no city", city="Olso"), OSLO], "good", id="corrected"),
        pytest.param([FAILED, call("web_search", "snow", query="Oslo weather")], "good", id="another tool"),
        pytest.param([FAILED, reply("It failed."), user("Retry."), OSLO], "good", id="later turn"),
        pytest.param([FAILED, reply("It failed."), user("And Paris?"), PARIS], "bad", id="user moved on"),
        pytest.param([FAILED, call("get_forecast", "sun", city="Rome")], "bad", id="another subject"),
        pytest.param([FAILED, PARIS], "bad", id="the next item"),
        pytest.param([together(FAILED, call("get_forecast", "sun", city="Rome"))], "bad", id="a sibling"),
        pytest.param([FAILED, call("get_hotels", "many", city="Oslo")], "bad", id="something else"),
        pytest.param([OSLO, FAILED, FAILED], "bad", id="never again"),
        pytest.param(
            [call("cancel_trip", "Error: no", id="T1"), call("get_trip", "open", id="T1")], "bad", id="a read"
        ),
    ],
)
def test_only_doing_the_same_job_makes_a_failure_good(steps, verdict):
    assert roll(session(ASK, *steps, ANSWER)).verdict == verdict


@pytest.mark.parametrize(("name", "verdict"), [("functions.get_forecast", "bad"), ("get_made_up", "good")])
def test_another_subject_makes_good_only_a_call_to_no_tool(name, verdict):
    steps = call(name, "Error: it failed", city="Oslo"), call("get_hotels", "many", city="Oslo")
    assert roll(session(ASK, *steps, ANSWER, tools=["get_forecast", "get_hotels"])).verdict == verdict


def test_the_first_failure_is_the_first_that_stands():
    logged = session(ASK, FAILED, OSLO, call("get_hotels", "Error: down"), ANSWER)
    assert roll(logged).first_failure == 2
    assert roll(logged, rules=ScoringRules(forgive_recovered=False)).first_failure == 0


def test_one_wasted_step_is_forgiven_and_a_loop_is_not():
    assert roll(session(ASK, OSLO, OSLO, ANSWER), {1: "planning_efficiency"}).verdict == "good"
    loop = roll(session(ASK, OSLO, OSLO, OSLO, ANSWER), dict.fromkeys((1, 2), "planning_efficiency"))
    assert (loop.verdict, loop.first_failure) == ("bad", 1)


def test_a_wrong_change_is_not_undone_by_a_right_one():
    refunds = [call("issue_refund", "ok", amount=amount) for amount in (900, 90)]
    assert roll(session(ASK, *refunds, ANSWER), {0: "tool_calling"}).verdict == "bad"


def test_a_fruitless_lookup_is_forgiven_if_another_bore_fruit():
    empty = call("search", "[]", query="refunds")
    assert (
        roll(session(ASK, empty, call("get_faq", "text", topic="refunds"), ANSWER), {0: "tool_completeness"}).verdict
        == "good"
    )
    assert roll(session(ASK, empty, PARIS, ANSWER), {0: "tool_completeness"}).verdict == "bad"


@pytest.mark.parametrize(("message", "verdict"), [("That's wrong, try again.", "good"), ("Now book a taxi.", "bad")])
def test_a_bad_reply_is_made_good_only_by_answering_again(message, verdict):
    assert roll(session(ASK, ANSWER, user(message), ANSWER), {0: "instruction_following"}).verdict == verdict


@pytest.mark.parametrize("name", NAMES)
def test_the_captured_weather_conversation_is_good_wherever_it_can_be_seen(name):
    capture = load_capture(name)
    found = []
    for logged in filter(lambda each: each.interactions, assemble_spans(capture.spans(), capture.logs())):
        scores = score_interactions(logged)
        found.append(session_outcome(logged, scores, [interaction_outcome(s, RULES) for s in scores], RULES).verdict)
    assert set(found) == {"unknown" if capture.lacks("output") and capture.lacks("arguments") else "good"}


def test_verdicts_alone_are_enough():
    logged = session(ASK, PARIS, OSLO, ANSWER)
    unknown, good, bad = Outcome("unknown", None), Outcome("good", 1.0), Outcome("bad", 0.0)
    verdicts = [[good, good, good], [unknown, unknown, bad], [good, unknown, unknown], [unknown] * 3]
    found = [session_outcome(logged, [{}] * 3, outcomes, RULES).verdict for outcomes in verdicts]
    assert found == ["good", "bad", "unknown", "unknown"]


def test_a_session_without_content_is_unknown():
    steps = [Interaction(type="tool_use", tool_name="f", error=error) for error in (False, True, False)]
    scores = [{"tool_calling": Score(0.0 if step.error else 1.0)} for step in steps]
    outcomes = [interaction_outcome(each, RULES) for each in scores]
    outcome = session_outcome(Session(session_id="s", interactions=steps), scores, outcomes, RULES)
    assert (outcome.verdict, outcome.score, outcome.first_failure) == ("unknown", None, None)
    assert session_outcome(Session(session_id="s"), [], [], RULES).verdict == "unknown"


def test_a_change_lowers_the_score_only_while_nobody_has_checked_it():
    logged = session(ASK, call("book_trip", "ok", city="Oslo", nights=3), ANSWER)
    outcomes = [Outcome("good", 1.0)] * 2
    offline = session_outcome(logged, [{"tool_calling": Score(1.0)}] * 2, outcomes, RULES)
    assert 0.95 < offline.score < roll(logged).score == 1


def test_a_session_that_breaks_off_ranks_below_one_that_ends():
    handed_over = roll(session(ASK, PARIS, call("transfer_to_human", "ok")))
    assert 0.5 < roll(session(ASK, PARIS)).score < roll(session(ASK, PARIS, ANSWER)).score == handed_over.score


def test_length_alone_does_not_lower_the_score():
    many = [call("get_forecast", "sun", city=f"town {n}") for n in range(300)]
    assert roll(session(ASK, *many, ANSWER)).score == roll(session(ASK, PARIS, ANSWER)).score


TEXT = st.text(max_size=30) | st.sampled_from(["I've cancelled 4471.", "Error: no", "1e999 0.0 $0 5%", "Let me check."])
ARGUMENTS = st.recursive(
    st.none() | st.floats() | TEXT, lambda part: st.lists(part) | st.dictionaries(TEXT, part), max_leaves=8
)
STEPS = st.builds(
    Interaction,
    type=st.sampled_from(["tool_use", "generation"]),
    input=TEXT,
    output=TEXT,
    tool_name=st.sampled_from(["", "search", "cancel_order", "bash"]),
    arguments=ARGUMENTS,
    tool_response=st.none() | TEXT,
    error=st.booleans(),
    turn=st.integers(0, 2),
    model_call=st.integers(0, 3),
)


@settings(max_examples=150)
@given(st.lists(STEPS, max_size=8))
def test_score_verdict_and_first_failure_agree_for_any_session(steps):
    logged = Session(session_id="s", interactions=steps)
    plans, claims = planning_efficiency.score(logged), check_claims(logged)
    scores = [
        {"planning_efficiency": next(plans)} if step.type == "tool_use" else {"claims": next(claims) or Score(1.0)}
        for step in steps
    ]
    assert all(0 <= score.value <= 1 for each in scores for score in each.values() if score.state == "scored")
    outcomes = [interaction_outcome(each, RULES) for each in scores]
    outcome = session_outcome(logged, scores, outcomes, RULES)
    assert outcome.reason
    if outcome.verdict == "bad":
        assert 0 <= outcome.score < 0.5
        assert outcomes[outcome.first_failure].verdict == "bad"
    else:
        assert outcome.first_failure is None
        assert outcome.score is None if outcome.verdict == "unknown" else 0.5 <= outcome.score <= 1
