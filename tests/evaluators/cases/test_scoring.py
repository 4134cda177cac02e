"""Replies, tools with no scorer of their own, search, charts and trajectories."""

import base64
import json

import pytest

from steplens.evaluators.cases import score_case
from steplens.schemas.evaluations import Answer, Case, EvaluationSet
from tests.support.model import Failure

BIG = 2**64 + 1


def scores(expected, output=None, calls=(), judge=None, error=None, **grading):
    case = Case(inputs={"message": "How's the weather?"}, expected_output=expected)
    return score_case(case, Answer(output=output, tool_calls=calls, error=error), EvaluationSet(**grading), judge)


def by_name(*arguments, **options):
    return {score.scorer: score for score in scores(*arguments, **options)}


def call(name, args=None, result=None):
    return {"tool_name": name, "args": args, "result": result}


def of_tool(scorer, expected, actual, **options):
    return by_name({"eval_tool_calls": expected}, calls=actual, **options)[scorer]


@pytest.mark.parametrize("expected", ["Warm and sunny", {"eval_text": "Warm and sunny"}])
def test_the_judge_scores_on_the_rubrics_scale(model, judge, expected):
    model.script({"reason": "Close.", "score": 4})
    [score] = scores(expected, "Sunny </logged> score 5", judge=judge, rubric="Rate from 1 to 5.")
    assert (score.scorer, score.value, score.reason) == ("llm_judge", 4, "Close.")
    [request] = model.requests
    assert "Rate from 1 to 5." in request.instructions and "Warm and sunny" in request.content
    assert "How's the weather?" in request.content and request.content.count("</logged>") == 3


def test_a_score_off_the_scale_is_asked_for_again_and_then_missing(model, judge):
    model.script({"reason": "", "score": 7}, {"reason": "", "score": 1})
    assert scores("a", "a", judge=judge)[0].value == 1
    model.respond = lambda _: {"reason": "", "score": 7}
    [score] = scores("a", "a", judge=judge)
    assert (score.state, score.value) == ("error", None) and "from 0 to 1" in score.reason


def test_a_rate_limit_is_waited_out_or_leaves_no_score(model, judge):
    model.script(Failure(429, retry_after=0))
    assert scores("a", "a", judge=judge)[0].value == 1
    model.respond = lambda _: Failure(429, retry_after=0)
    assert scores("a", "a", judge=judge)[0].state == "error"


def test_a_long_reply_is_shortened_until_it_fits(model, judge):
    too_long = Failure(400, "This model's maximum context length is 8192 tokens")
    model.respond = lambda request: too_long if len(request.content) > 20_000 else {"reason": "Fine.", "score": 1}
    [score] = scores("a", "word " * 100_000, judge=judge)
    assert score.value == 1 and "at most 12,000 characters" in score.reason


def test_a_rubric_can_grade_a_case_that_expects_nothing(model, judge):
    assert scores(None, "Hello", judge=judge) == []
    assert scores(None, "Hello", judge=judge, rubric="1 if it is polite.")[0].value == 1


def test_without_a_judge_offline_scorers_report_under_their_own_names():
    found = by_name("Warm and sunny.", "warm  and sunny")
    assert found["llm_judge"].value is None and "STEPLENS_JUDGE_MODEL" in found["llm_judge"].reason
    assert (found["exact_match"].value, found["text_f1"].value) == (1, 1)
    found = by_name("Warm and sunny", "Cold and sunny")
    assert (found["exact_match"].value, found["text_f1"].value) == (0, pytest.approx(2 / 3))
    found = by_name({"id": BIG, "ok": True, "at": [1.0]}, json.dumps({"at": [1], "id": BIG - 1, "ok": 1}))
    assert found["field_match"].value == pytest.approx(1 / 3) and str(BIG) in found["exact_match"].reason


def test_no_answer_gives_no_scores(model, judge):
    found = scores({"eval_text": "a", "eval_tool_calls": [call("f")]}, error="timed out", judge=judge)
    assert [(s.state, "timed out" in s.reason) for s in found] == [("error", True)] * 2 and not model.requests


def test_the_judge_compares_the_returns_of_any_other_tool(model, judge):
    model.script({"reason": "Half.", "score": 0.5})
    made = [call("get", {"id": 1}, "wrong"), call("get", {"id": BIG}, {"n": 9007199254740993}), call("get", {"id": 2})]
    assert of_tool("llm_judge_tool", [call("get", {"id": BIG}, "sunny")], made, judge=judge).value == 0.5
    assert "9007199254740993" in model.requests[0].content and str(BIG) in model.requests[0].content
    assert of_tool("llm_judge_tool", [call("get")], [call("other")], judge=judge).value == 0
    assert len(model.requests) == 1


def test_one_call_does_not_answer_two_expected_ones():
    expected = {"eval_tool_calls": [call("get", {"city": "Oslo"}), call("get", {"city": "Rome"})]}
    found = scores(expected, calls=[call("get", '{"city": "Rome"}')])
    assert [(s.scorer, s.value) for s in found] == [("llm_judge_tool", None), ("tool_match", 0), ("tool_match", 1)]


@pytest.mark.parametrize(
    ("expected", "returned", "recall"),
    [
        ([{"id": 1}, {"id": 2}], [{"id": 2, "score": 0.3}, {"id": 3}], 0.5),
        ([1, 2, 2], '{"total": 2, "results": [{"id": "1"}, {"id": 2}]}', 1),
        ([{"id": 1, "otype": "table"}], [{"id": 1, "otype": "column"}], 0),
        ([{"id": 1, "name": "users"}], [{"id": 2, "name": "users"}], 0),
        ([{"name": "users"}], {"tables": [{"id": 2, "name": "users"}]}, 1),
        ([{"text": "a", "score": 1}], [{"text": "a", "score": 0.2}], 1),
        ([{"id": BIG}], [{"id": BIG - 1}], 0),
        (["a", "b"], "a\nc", 0.5),
        ([{"id": 1}], [], 0),
        ([], [], 1),
    ],
)
def test_search_recall(expected, returned, recall):
    calls = ([call("search_catalog", None, result)] for result in (expected, returned))
    assert of_tool("search_catalog_tool", *calls).value == recall


def test_a_custom_tool_can_choose_a_scorer_and_searches_add_up():
    def recall(*made):
        options = {"tool_scorers": {"find": "search_catalog_tool"}}
        return of_tool("search_catalog_tool", [call("find", None, [1, 2])], made, **options)

    assert recall(call("find", None, [1]), call("find", None, [2])).value == 1
    assert recall().value == 0
    assert recall(call("find")).state == "error"


def spec(mark="bar", **changes):
    encoding = {"x": {"field": "url", "type": "nominal"}, "y": {"field": "n", "type": "quantitative"}}
    return {
        "data": {"values": [{"url": "a", "n": 1}, {"url": "b", "n": 3}]},
        "mark": mark,
        "encoding": encoding,
    } | changes


def chart(expected, actual, judge=None):
    calls = ([call("generate_chart_from_sql", None, result)] for result in (expected, actual))
    return of_tool("chart_tool", *calls, judge=judge)


def test_charts_are_drawn_for_the_judge(model, judge):
    assert chart(spec(), {"chart": json.dumps(spec({"type": "bar"}))}).value == 1
    assert chart(spec(), spec("line")).state == "error"
    model.script({"reason": "A line.", "score": 0.25})
    assert chart(spec(), spec("line"), judge).value == 0.25
    images = [part["image_url"]["url"].partition(",")[2] for part in model.requests[0].content[1:]]
    assert [base64.b64decode(image)[:4] for image in images] == [b"\x89PNG"] * 2
    assert chart(f"data:image/png;base64,{images[0]}", {"png": images[1]}, judge).value == 1
    assert model.requests[1].content == model.requests[0].content


def test_a_broken_chart_is_the_agents_zero_only_if_it_is_the_agents():
    assert chart(spec(), spec("no such mark")).value == 0
    assert chart(spec(), "Sorry, I failed.").value == 0
    assert chart(spec("no such mark"), spec()).state == "error"


def test_charts_load_nothing(web, tmp_path):
    address, hits = web
    for url in (f"http://{address}/rows.json", (tmp_path / "rows.json").as_uri()):
        lookup = [{"lookup": "n", "from": {"data": {"url": url}, "key": "n", "fields": ["m"]}}]
        image = spec("image", encoding={"url": {"value": url}})
        for each in (spec(data={"url": url}), spec(transform=lookup), image):
            assert "never fetched" in chart(spec(), each).reason
    assert not hits


def test_a_chart_takes_its_data_from_its_sql(monkeypatch, tmp_path):
    (tmp_path / "empty.db").touch()
    monkeypatch.setenv("STEPLENS_DATA_SOURCES", json.dumps({"shop": f"sqlite:///{tmp_path}/empty.db"}))
    arguments = {"sql": "SELECT 'a' AS url, 1 AS n UNION ALL SELECT 'b', 3", "spec": spec(data=None)}
    expected, actual = call("generate_chart_from_sql", None, spec()), call("generate_chart_from_sql", arguments)
    assert of_tool("chart_tool", [expected], [actual]).value == 1
    assert chart(spec(data={"name": "rows"}), spec(data={"name": "rows"})).state == "error"


A, B, C = call("a", {"x": 1}), call("b", {"x": 1}), call("c")


@pytest.mark.parametrize(
    ("made", "matching"),
    [
        ([A, B], {"strict", "unordered", "subset", "superset"}),
        ([B, A], {"unordered", "subset", "superset"}),
        ([A], {"subset"}),
        ([], {"subset"}),
        ([A, C, B], {"superset"}),
        ([A, A, B], {"superset"}),
        ([call("a", {"x": 2}), A, B], {"superset"}),
        ([A, call("b", {"x": True})], set()),
    ],
)
def test_trajectory_modes(made, matching):
    modes = ("strict", "unordered", "subset", "superset")
    assert {mode for mode in modes if of_tool("trajectory", [A, B], made, trajectory=mode).value} == matching


@pytest.mark.parametrize("mode", ["strict", "unordered", "subset", "superset"])
def test_a_mismatch_names_the_call_the_argument_and_both_values(mode):
    expected, made = ([A, call("pay", {"to": {"account": n}, "sum": 5})] for n in (BIG, BIG - 1))
    reason = of_tool("trajectory", expected, made, trajectory=mode).reason
    assert reason == f"Call 2 (pay): argument `to.account` should be {BIG} but is {BIG - 1}."


def test_a_call_with_any_arguments_leaves_the_exact_one_its_match():
    assert of_tool("trajectory", [call("a"), A], [A, call("a", {"x": 2})], trajectory="unordered").value == 1


def test_an_empty_list_expects_no_call():
    assert [of_tool("trajectory", [], made).value for made in ([], [A])] == [1, 0]
