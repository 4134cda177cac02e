import json

import pytest

from steplens.evaluators import tool_completeness
from tests.evaluators.ordinary_calls import CALLS, call, session

QUESTION = "Why do leaves change colour in autumn?"
ANSWER = """Leaves change colour in autumn because the tree stops making chlorophyll as the days shorten. When the green
fades from the leaves, the yellow and orange pigments that were there all summer show through, and some trees add a red
colour of their own before the leaves fall."""
SAME_SUBJECT = """Oak trees live for centuries and their timber has long been valued for ships, barrels and
furniture. Their acorns ripen in autumn and feed jays, squirrels and wild boar, which bury more than they dig up."""
OFF_TOPIC = """The central bank left its main interest rate unchanged on Thursday, saying that inflation was slowing but
that wages were still growing too quickly for it to begin cutting the cost of borrowing for firms and households."""
WEATHER = ("What's the weather in Paris?", "get_forecast", {"city": "Paris"})


def scores(*steps):
    return list(tool_completeness.score(session(*steps)))


def score(*arguments, **fields):
    return scores(call(*arguments, **fields))[0]


def search(result, query=QUESTION):
    return score(query, "search", {"query": query}, result)


@pytest.mark.parametrize(
    ("result", "fault"),
    [
        ("Invalid API key provided", "tool_error"),
        ('{"message": "The service is busy, try again later."}', "tool_error"),
        ("", "empty_result"),
        ("[]", "empty_result"),
        ("null", "empty_result"),
        ('{"city": "Paris", "results": [], "total": 0, "status": "ok"}', "empty_result"),
        ('{"data": {"items": []}, "error": null}', "empty_result"),
        ("No results found.", "empty_result"),
        ('{"message": "City not found"}', "empty_result"),
        ("Keine Ergebnisse", "empty_result"),
        (OFF_TOPIC, "irrelevant_result"),
        ('{"recipe": "banana bread", "ingredients": ["flour", "sugar", "eggs", "butter"]}', "irrelevant_result"),
        ('{"city": "Oslo", "temperature": -3, "sky": "snow"}', "wrong_subject"),
    ],
)
def test_faults(result, fault):
    found = score(*WEATHER, result)
    assert found.fault == fault
    assert found.value < 0.4
    assert all(quoted in result for quoted in found.evidence)


def test_a_reported_error_scores_zero_even_without_its_text():
    assert score(*WEATHER, None, error=True).value == score(*WEATHER, "boom", error=True).value == 0


@pytest.mark.parametrize(
    ("asked", "name", "arguments", "result"),
    [
        (*WEATHER, "light drizzle, 16 C"),
        (*WEATHER, '{"city": "Paris", "temperature": 16, "alerts": []}'),
        (*WEATHER, '{"temperature": 0, "wind": null}'),
        ("How's the weather?", "get_location", {}, '{"city": "Lisbon"}'),
        ("What's the weather in Lisbon?", "get_forecast", {"city": "Lisbon"}, '{"city": "Lisboa", "temperature": 24}'),
        ("Delete the draft", "delete_file", {"path": "draft.txt"}, ""),
        ("Book it", "book_table", {}, "OK"),
        ("Any storm warnings?", "get_alerts", {}, "No active weather alerts found."),
        ("Is it in stock?", "check_stock", {}, '{"in_stock": false, "note": null}'),
        ("What is 2 - 2?", "calculator", {"expression": "2 - 2"}, "0"),
        ("東京の天気は？", "get_forecast", {"city": "東京"}, json.dumps({"都市": "東京", "天気": "晴れ"})),
    ],
)
def test_short_answers_and_confirmations_are_good(asked, name, arguments, result):
    assert score(asked, name, arguments, result).value >= 0.8


def test_everyday_results_pass():
    values = [score(asked, name, arguments, result).value for asked, name, _, arguments, result in CALLS]
    assert sum(value is not None and value >= 0.5 for value in values) >= len(CALLS) - 3


def test_passages_rank_by_how_well_they_answer():
    answer, near, far = map(search, (ANSWER, SAME_SUBJECT, OFF_TOPIC))
    assert answer.value > 0.9 > near.value > far.value
    assert far.fault == "irrelevant_result"


def test_repeating_the_query_does_not_answer_it():
    assert search(json.dumps({"query": QUESTION, "hits": [OFF_TOPIC]})).fault == "irrelevant_result"


def test_an_answer_is_found_deep_in_a_long_result():
    assert search(f"{OFF_TOPIC * 400} {ANSWER} {OFF_TOPIC * 100}").value > 0.9


def test_a_question_for_a_figure_wants_one():
    question = "How many leaves change colour in autumn?"
    assert search(ANSWER, question).value < search(f"{ANSWER} About 200,000.", question).value - 0.01


def test_a_sound_result_of_the_wrong_tool_is_irrelevant_unless_a_later_call_uses_it():
    asked, result = WEATHER[0], '{"price": 227.4, "currency": "USD", "exchange": "Nasdaq", "volume": 512}'
    stock = (asked, "get_stock_price", {"ticker": "AAPL"}, result)
    assert score(*stock).fault == "irrelevant_result"
    assert scores(call(*stock), call(asked, "locate", {"name": "Nasdaq"}))[0].fault is None


@pytest.mark.parametrize(
    "step",
    [
        call(*WEATHER, None),
        call(*WEATHER, "data:image/png;base64," + "A" * 3_000_000),
        call(*WEATHER, "Сегодня облачно, временами небольшой дождь, ветер западный"),
        call("Plan the trip", "think", {"thought": "First the dates."}, ""),
        call("", "get_forecast", {"city": "Paris"}, "sunny"),
    ],
)
def test_what_cannot_be_judged_says_why(step):
    [found] = scores(step)
    assert (found.state, found.value) == ("not_applicable", None)
    assert found.reason
