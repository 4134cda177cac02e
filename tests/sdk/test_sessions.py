import asyncio
import io
import random
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF

import steplens
from steplens.sdk.values import CUT, MAX_CHARACTERS


@pytest.fixture(autouse=True)
def configured(server, project):
    steplens.configure(server.url, project=project)


@pytest.fixture
def read(client):
    def interactions(session_id, **filters):
        assert steplens.flush(60)
        client.wait_until_scored()
        return list(client.interactions(session_id=session_id, expand=True, **filters))

    return interactions


@steplens.tool
def get_forecast(city: str, days: int = 1):
    """Get the weather forecast for a city."""
    if city == "Atlantis":
        raise LookupError("no such city")
    return {"city": city, "sky": "snow"}


@steplens.tool
async def echo(text: str):
    await asyncio.sleep(0)
    return text


def test_a_session_is_stored_and_scored(read, client):
    labels = {"version": "v1", "environment": "test", "metadata": {"user": "u1"}}
    with steplens.session("s", input="Weather in Oslo?", full_prompt="Be brief.", **labels) as session:
        session.step("route", {"to": "weather"})
        session.plan("I will look it up.")
        assert get_forecast("Oslo") == {"city": "Oslo", "sky": "snow"}
        session.generation("Snow in Oslo.", model="m", input_tokens=30, output_tokens=5, steps={"draft": "Snow."})
        session.generation("Anything else?")
        session.user("No, thanks.")
        session.generation("Bye.")
        session.metadata["resolved"] = True
    call, reply, *later = read("s")
    assert (call.tool_name, call.arguments, call.output) == ("get_forecast", {"city": "Oslo"}, "I will look it up.")
    assert call.tool_response == '{"city":"Oslo","sky":"snow"}'
    assert [(step.name, step.value) for step in call.steps] == [("route", '{"to":"weather"}')]
    assert call.started_at < call.ended_at < reply.ended_at
    assert call.scores["tool_calling"].value > 0.5
    assert (reply.input, reply.steps[0].name) == ("Weather in Oslo?", "draft")
    assert reply.full_prompt.startswith("Be brief.")
    assert [(each.turn, each.input) for each in later] == [(1, "Weather in Oslo?"), (2, "No, thanks.")]
    rollup = client.session("s")
    assert (rollup.version, rollup.environment) == ("v1", "test")
    assert rollup.metadata == {"user": "u1", "resolved": True}
    assert (rollup.input_tokens, rollup.output_tokens, rollup.diagnoses) == (30, 5, [])


def test_a_running_session_is_in_its_place_and_an_id_can_be_opened_again(read):
    with steplens.session(7, input="one", version="v2") as session:
        session.generation("1")
        assert [each.output for each in read("7", version="v2")] == ["1"]
    with steplens.session(7, input="two", version="v2") as session:
        session.generation("2")
    assert [(each.turn, each.input) for each in read("7")] == [(1, "one"), (2, "two")]


def test_errors_are_recorded_and_raised_again(read, client):
    with pytest.raises(LookupError, match="no such city"), steplens.session("s", input="Atlantis?") as session:
        with pytest.raises(TypeError):
            get_forecast(town="Oslo")
        session.step("retry", 1)
        get_forecast("Atlantis")
    misspelt, failed = read("s")
    assert (misspelt.error, misspelt.arguments) == (True, {"town": "Oslo"})
    assert misspelt.scores["tool_calling"].value < 0.5
    assert (failed.error, failed.tool_response) == (True, "LookupError: no such city")
    assert client.session("s").metadata == {"error": "LookupError"}


def test_only_declared_tools_make_another_unknown(read):
    for name, tools in (("declared", [get_forecast]), ("undeclared", None)):
        with steplens.session(name, input="Book Oslo", tools=tools) as session:
            session.tool_use("book_flight", '{"city": "Oslo"}', "Booked.")
            get_forecast("Oslo")
    assert read("declared")[0].scores["tool_calling"].fault == "unknown_tool"
    booking = read("undeclared")[0]
    assert booking.arguments == {"city": "Oslo"}
    assert booking.scores["tool_calling"].fault != "unknown_tool"


def test_a_tool_does_nothing_outside_a_session(client):
    assert steplens.current_session() is None
    assert get_forecast("Oslo")["sky"] == "snow"
    assert asyncio.run(echo("hi")) == "hi"
    assert steplens.flush()
    assert client.status().spans == 0


def test_static_and_class_methods_and_async_objects_are_tools(read):
    class Shop:
        @steplens.tool
        @staticmethod
        def doubled(n: int):
            return 2 * n

        @steplens.tool
        @classmethod
        def named(cls, n: int):
            return f"{cls.__name__} {n}"

        async def __call__(self, n: int):
            return n + 1

    with steplens.session("methods"):
        results = [Shop().doubled(2), Shop().named(2), asyncio.run(steplens.tool(Shop(), name="next")(2))]
    assert results == [4, "Shop 2", 3]
    logged = [(each.tool_name, each.arguments, each.tool_response) for each in read("methods")]
    assert logged == [("doubled", {"n": 2}, "4"), ("named", {"n": 2}, "Shop 2"), ("next", {"n": 2}, "3")]


def test_concurrent_sessions_do_not_mix(read):
    async def converse(name):
        async with steplens.session(name, input=name) as session:
            await asyncio.gather(echo(f"{name} 1"), echo(f"{name} 2"))
            await asyncio.to_thread(get_forecast, name)
            session.generation(name)

    async def together():
        await asyncio.gather(*map(converse, "abc"))

    # Under one span of the application's they share a trace, too.
    with TracerProvider().get_tracer("app").start_as_current_span("batch"):
        asyncio.run(together())
    for name in "abc":
        expected = [{"text": f"{name} 1"}, {"text": f"{name} 2"}, {"city": name}, None]
        assert [each.arguments for each in read(name)] == expected


def test_nested_sessions_and_threads(read):
    with steplens.session("outer"), ThreadPoolExecutor(4) as pool:
        with steplens.session("inner"):
            get_forecast("Lima")
        for future in [pool.submit(copy_context().run, get_forecast, "Oslo", days) for days in range(20)]:
            future.result()
    assert [each.arguments for each in read("inner")] == [{"city": "Lima"}]
    assert sorted(each.arguments["days"] for each in read("outer")) == list(range(20))


def test_a_tool_called_by_a_tool_is_a_step_of_it(read):
    class Trips:
        @steplens.tool(name="plan_trip", ignore=["token"])
        def plan(self, cities: list[str], token):
            steplens.current_session().step("checked", True)
            return get_forecast(cities.pop())

    with steplens.session("s"):
        Trips().plan(["Oslo"], "secret-token")
    [call] = read("s")
    assert (call.tool_name, call.arguments) == ("plan_trip", {"cities": ["Oslo"]})
    assert [step.name for step in call.steps] == ["checked", "get_forecast"]
    assert "token" not in call.model_dump_json(include={"full_prompt", "action"})


def test_awkward_values_cost_only_themselves(read, caplog):
    class Unprintable:
        def __repr__(self):
            raise RuntimeError

    circle, file = [], io.StringIO("unread")
    circle += [circle, circle]
    arguments = {"circle": circle, "file": file, "odd": Unprintable(), "big": 2**70, (1, 2): float("nan")}
    with steplens.session("half \ud83d", input="é \ud83d", metadata={"\udc00": object()}) as session:
        session.tool_use("t", arguments, "x" * (5 * MAX_CHARACTERS))
        session.generation("done", input_tokens="many", output_tokens=3, misspelt=1)
    call, reply = read("half \ufffd")
    assert file.read() == "unread"
    assert call.input == "é \ufffd"
    assert [call.arguments[key] for key in ("circle", "odd", "big", "[1,2]")] == [
        [CUT, CUT],
        "<Unprintable>",
        2**70,
        "nan",
    ]
    assert call.tool_response.endswith(CUT) and len(call.tool_response) <= MAX_CHARACTERS
    assert (reply.output, reply.input_tokens, reply.output_tokens) == ("done", None, 3)
    assert "shortened" in caplog.text
    assert "left `input_tokens` out of 1 interactions" in caplog.text


def test_the_applications_telemetry_and_randomness_are_left_alone(read):
    provider = trace.get_tracer_provider()
    with TracerProvider(ALWAYS_OFF).get_tracer("app").start_as_current_span("unsampled") as outer:
        for _ in range(2):
            random.seed(0)
            with steplens.session("s") as session:
                assert not trace.get_current_span().get_span_context().trace_flags.sampled
                session.generation("kept")
            assert random.random() == random.Random(0).random()
        assert trace.get_current_span() is outer
    assert trace.get_tracer_provider() is provider
    assert [each.output for each in read("s")] == ["kept", "kept"]


def test_one_id_under_two_versions_is_two_sessions(read):
    for version in ("v1", "v2"):
        with steplens.session("case", input="Hi", version=version) as session:
            session.generation(version)
    assert [[each.output for each in read("case", version=version)] for version in ("v1", "v2")] == [["v1"], ["v2"]]
