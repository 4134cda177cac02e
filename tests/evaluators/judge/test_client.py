import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from pydantic import BaseModel, Field

from steplens.evaluators.judge.budget import Budget
from steplens.evaluators.judge.client import Judge
from steplens.evaluators.judge.errors import JudgeDown, JudgeError, OverBudget, PromptTooLong
from steplens.evaluators.judge.settings import JudgeSettings
from steplens.schemas.judge import Spending
from tests.support.model import Failure, Model, Text


class Grade(BaseModel):
    reason: str
    score: float = Field(ge=0, le=1)


GOOD = '{"reason": "fine", "score": 0.5}'


class ListLedger(list):
    def add(self, day, spending):
        self.append(spending)

    def since(self, day):
        return sum(self, Spending())


def judge_of(model, **settings):
    settings = model.settings(**settings)
    return Judge(settings, Budget(settings, ListLedger()))


def ask(judge, content="the work"):
    return judge.ask("Grade it.", content, Grade)


def outcome(judge):
    try:
        return ask(judge)
    except JudgeError as error:
        return error


def test_an_answer_has_its_reply_tokens_and_cost(model):
    model.script(GOOD)
    answer = ask(judge_of(model, input_price=10, output_price=50))
    spent = answer.spent
    assert (answer.reply.score, answer.raw, spent.input_tokens, spent.output_tokens) == (0.5, GOOD, 100, 20)
    assert spent.cost == pytest.approx(0.002)
    [request] = model.requests
    assert request.path == "/v1/chat/completions"
    assert request.body["response_format"]["json_schema"]["schema"]["additionalProperties"] is False


def test_a_known_model_has_its_list_price_and_a_local_one_none(model):
    assert ask(Judge(model.settings(model="gpt-4o-mini"))).spent.cost > 0
    assert ask(judge_of(model)).spent.cost is None


@pytest.mark.parametrize("key", [None, "own-key"])
def test_openai_variables_are_never_used(model, monkeypatch, key):
    with Model() as other:
        for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"OPENAI_{name}", "ambient")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient\nAuthorization: Bearer ambient")
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        assert JudgeSettings().model is None
        assert JudgeSettings().base_url.host != "127.0.0.1"
        ask(judge_of(model, api_key=key))
    assert not other.requests
    assert "ambient" not in str(model.requests[0].headers)
    assert model.requests[0].headers["authorization"] == f"Bearer {key or 'none'}"


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{GOOD}\n```",
        f"Here is my {{verdict}}:\n{GOOD}\nHope that helps.",
        f'<think>It wants {{"reason": "x", "score": 1}}, but no.</think>{GOOD}',
        '{"reason": "two\nlines and half an emoji \\ud83e", "score": 0.5}',
    ],
)
def test_json_is_recovered_without_another_call(model, text):
    model.script(text)
    assert ask(judge_of(model)).reply.score == 0.5
    assert len(model.requests) == 1


def test_a_cut_reply_is_asked_for_again_with_more_room(model):
    model.script(Text(GOOD[:20], "length"), GOOD)
    assert ask(judge_of(model)).spent == Spending(calls=2, input_tokens=200, output_tokens=40)
    assert [request.body["max_tokens"] for request in model.requests] == [2000, 4000]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"reason": "superb", "score": 7}, "score: Input should be less than or equal to 1"),
        (Text(GOOD[:20], "length"), "cut off"),
        (Text(None), "no complete JSON"),
        ('{"a":' * 50_000, "no complete JSON"),
    ],
    ids=["out of range", "cut", "empty", "nested"],
)
def test_an_unusable_reply_is_an_error_after_three_attempts(model, answer, cause):
    model.respond = lambda _: answer
    with pytest.raises(JudgeError, match=cause) as raised:
        ask(judge_of(model))
    assert len(model.requests) == raised.value.spent.calls == 3


def test_refused_parameters_are_dropped_and_remembered(model):
    def respond(request):
        if "temperature" in request.body:
            return Failure(400, "Only the default value is supported.", param="temperature")
        if "max_tokens" in request.body:
            return Failure(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if "response_format" in request.body:
            return Failure(422, "This response_format type is unavailable")
        return GOOD

    model.respond, judge = respond, judge_of(model)
    ask(judge)
    formats = [request.body.get("response_format", {}).get("type") for request in model.requests]
    assert formats == ["json_schema"] * 3 + ["json_object", None]
    ask(judge)
    assert len(model.requests) == 6
    assert set(model.requests[-1].body) == {"model", "messages", "max_completion_tokens"}
    assert judge.budget.spent().calls == 2


def test_rate_limited_cases_wait_and_finish(model, monkeypatch):
    model.script(*[Failure(429, retry_after=30)] * 3)
    judge, waits = judge_of(model), []
    monkeypatch.setattr("steplens.evaluators.judge.client.time", SimpleNamespace(monotonic=lambda: 0))
    monkeypatch.setattr(judge._closed, "wait", waits.append)
    with ThreadPoolExecutor(10) as pool:
        assert [answer.reply.score for answer in pool.map(lambda _: ask(judge), range(10))] == [1] * 10
    assert waits.count(30) >= 3
    assert (len(model.requests), judge.budget.spent().calls) == (13, 10)


@pytest.mark.parametrize("retry_after", [3600, "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_long_retry_after_is_kept_without_blocking(model, retry_after):
    model.script(Failure(429, "slow down", retry_after=retry_after))
    judge = judge_of(model)
    assert "429: slow down" in str(outcome(judge))
    assert isinstance(outcome(judge), JudgeDown)
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("failure", "kind", "requests"),
    [
        (Failure(503, "overloaded", retry_after=0), JudgeDown, 4),
        (Failure(401, "bad key sk-secret"), JudgeDown, 1),
        (Failure(400, "'max_tokens' is too large. This model's maximum context length is 8192"), PromptTooLong, 1),
        (Failure(400, "the content was filtered"), JudgeError, 1),
    ],
)
def test_failures_name_their_cause_and_cost_nothing(model, failure, kind, requests):
    model.respond, judge = lambda _: failure, judge_of(model, api_key="sk-secret")
    error = outcome(judge)
    assert type(error) is kind
    assert f"{failure.status}: {failure.message.replace('sk-secret', '[key]')}" in str(error)
    assert (len(model.requests), judge.budget.spent()) == (requests, Spending())


def test_a_call_that_timed_out_stays_charged(model):
    released = threading.Event()
    model.respond = lambda _: GOOD if len(model.requests) > 1 or released.wait() else None
    judge = judge_of(model, timeout_seconds=1)
    ask(judge)
    released.set()
    assert judge.budget.spent().calls == len(model.requests) >= 2


def test_the_concurrency_limit_holds(model):
    together = threading.Barrier(3)
    model.respond = lambda _: (together.wait(30), GOOD)[1]
    judge = judge_of(model, concurrency=3)
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda _: ask(judge), range(12)))
    assert model.most_at_once == 3


@pytest.mark.parametrize(
    ("limit", "holds"),
    [
        ({"budget_calls": 10}, lambda spent: spent.calls == 10),
        ({"budget_tokens": 5000}, lambda spent: 1000 < spent.tokens <= 5000),
        ({"budget_usd": 0.005, "input_price": 1, "output_price": 1}, lambda spent: 0.001 < spent.cost <= 0.005),
    ],
    ids=["calls", "tokens", "dollars"],
)
def test_the_budget_holds_under_concurrency(model, limit, holds):
    judge = judge_of(model, concurrency=8, **limit)
    with ThreadPoolExecutor(16) as pool:
        refused = [each for each in pool.map(lambda _: outcome(judge), range(60)) if isinstance(each, OverBudget)]
    assert holds(judge.budget.spent())
    assert judge.budget.spent().calls == len(model.requests) == 60 - len(refused)
    assert f"STEPLENS_JUDGE_{next(iter(limit)).upper()}" in str(refused[0])


def test_an_endpoint_that_counts_no_tokens_is_still_charged(model):
    model.script(Text(GOOD, tokens=None))
    assert ask(judge_of(model), "word " * 800).spent.input_tokens > 1000


def test_images_are_sent_as_parts(model):
    parts = [
        {"type": "text", "text": "A chart."},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,"}},
    ]
    ask(judge_of(model), parts)
    assert model.requests[0].content == parts
