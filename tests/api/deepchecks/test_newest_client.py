import json
from contextlib import suppress

import psutil
import pytest
from deepchecks_llm_client.client import DeepchecksLLMClient
from deepchecks_llm_client.data_types import (
    ApplicationVersionSchema,
    EnvType,
    LogInteraction,
    Span,
    SpanKind,
    Step,
    UserValueProperty,
)
from opentelemetry.sdk.trace import TracerProvider

from tests.support.server import Server

NOW = 1_780_000_000
PROMPT = "Tools:\n- get_forecast(city: str): The weather forecast for a city."


def connect(server, project):
    connected = DeepchecksLLMClient(host=server.url, api_token="any")
    connected.create_application(project, "Q&A", versions=[ApplicationVersionSchema("v1")])
    return connected


@pytest.fixture
def deepchecks(server, project):
    return connect(server, project)


def reply(name, session_id="s", **fields):
    fields = {"input": "Weather in Oslo?", "output": "Snow.", "interaction_type": "Q&A"} | fields
    return LogInteraction(user_interaction_id=name, session_id=session_id, **fields)


def call(name, action):
    steps = [Step("Action", action), Step("Tool Response", "Oslo: snow"), Step("route", "weather")]
    return reply(name, output="I will look.", interaction_type="Tool Use", full_prompt=PROMPT, steps=steps)


def stored(client, **filters):
    client.wait_until_scored()
    return {each.id: each for each in client.interactions(**filters)}


def test_applications_versions_and_types(deepchecks, project, client):
    assert deepchecks.api.get_application(f"{project}-absent") is None
    number = deepchecks.create_app_version(project, "v2", description="second")["id"]
    assert deepchecks.create_app_version(project, "v2")["id"] == number
    deepchecks.update_application_version(number, additional_fields={"model": "m"})
    with pytest.raises(Exception, match="cannot be renamed"):
        deepchecks.update_application_version(number, name="v3")
    versions = [(each.name, each.description, each.additional_fields) for each in deepchecks.get_versions(project)]
    assert versions == [("v1", None, {}), ("v2", "second", {"model": "m"})]
    lookup = deepchecks.create_interaction_type(project, "Lookup", "Tool")
    deepchecks.log_interaction(project, "made by logging", "PROD", reply("i", interaction_type_id=lookup))
    assert stored(client, version="made by logging")["i"].type == "tool_use"
    [application] = [each for each in deepchecks.get_applications() if each.name == project]
    assert (application.n_of_interactions, application.interaction_types[-1]) == (1, "Lookup")


def test_scores_are_awaited_and_read_back(deepchecks, project, client):
    long = "- snow\n" * 5000
    batch = [call("good", 'get_forecast(city="Oslo")'), call("bad", "get_weather()"), reply("reply", output=long)]
    ids = deepchecks.log_batch_interactions(project, "v1", EnvType.EVAL, batch)
    assert ids == ["good", "bad", "reply"]
    frame = deepchecks.get_data_if_calculations_completed(project, "v1", EnvType.EVAL, ids)
    frame = frame.set_index("user_interaction_id")
    assert frame.loc["bad", "Tool Calling"] < 0.5 < frame.loc["good", "Tool Calling"]
    assert (frame.loc["bad", "estimated_annotation"], frame.loc["reply", "output"]) == ("bad", long)
    bad = deepchecks.get_interaction_by_user_interaction_id(project, "v1", "bad")
    assert (bad.annotation, bad.interaction_type, bad.full_prompt) == ("bad", "Tool Use", PROMPT)
    assert "get_weather" in bad.properties_reasons["Tool Calling"]
    good = stored(client, environment="EVAL")["good"]
    assert (good.arguments, good.tool_response, len(good.steps)) == ({"city": "Oslo"}, "Oslo: snow", 1)
    [progress] = deepchecks.get_interactions_complete_status(project, "v1", ["good", "never logged"]).values()
    assert progress == {"all_completed": False, "number_of_completed": 1}


def test_every_field_comes_back_and_an_update_keeps_the_others(deepchecks, project, client):
    fields = {
        "history": ["Hi", "Hello"],
        "information_retrieval": ["one", "two"],
        "expected_output": "Snow in Oslo.",
        "topic": "weather",
        "model": "m",
        "model_provider": "p",
        "input_tokens": 7,
    }
    own = [UserValueProperty("toxicity", 0, "none found")]
    first = reply("a/b", metadata={"a": "1"}, user_value_properties=own, annotation="good", **fields)
    deepchecks.log_interaction(project, "v1", "prod", first)
    change = {"output": "Sleet.", "metadata": {"b": "2"}, "steps": [Step("x", "y")], "annotation_reason": "clear"}
    deepchecks.update_interaction(project, "v1", "a/b", user_value_properties=[UserValueProperty("n", "v")], **change)
    client.wait_until_scored()
    found = deepchecks.get_interaction_by_user_interaction_id(project, "v1", "a/b")
    assert {name: getattr(found, name) for name in fields} == fields
    assert (found.input, found.output, found.metadata) == ("Weather in Oslo?", "Sleet.", {"a": "1", "b": "2"})
    assert (found.annotation, found.annotation_reason) == ("good", "clear")
    assert (found.properties["toxicity"], found.properties["n"]) == (0, "v")
    deepchecks.set_session_property_values(project, "v1", "s", {"plan": "free"})
    client.wait_until_scored()
    assert client.session("s").metadata == {"plan": "free"}


def test_filters_and_pages(deepchecks, project, client):
    batch = [reply(str(n), f"s{n // 10}", started_at=NOW + n) for n in range(25)]
    deepchecks.log_batch_interactions(project, "v1", "PROD", [*batch, reply("open", "o", is_completed=False)])
    deepchecks.log_interaction(project, "v1", "EVAL", reply("é'", None, interaction_type="Chat"))
    client.wait_until_scored()

    def ids(environment="prod", **filters):
        return [each.user_interaction_id for each in deepchecks.data_iterator(project, "v1", environment, **filters)]

    assert ids() == [str(n) for n in range(25)]
    assert ids(start_time=NOW + 9, end_time=NOW + 10) == ["9", "10"]
    assert ids(session_ids=["o"], include_incomplete=True) == ["open"]
    assert ids("EVAL", user_interaction_ids=["é'", "1"], interaction_type="chat") == ["é'"]
    assert ids(interaction_type="Chat") == []
    assert (
        len(deepchecks.get_data(project, "v1", "PROD", user_interaction_ids=["21"], return_session_related=True)) == 5
    )
    assert deepchecks.get_data(project, "v1", "PENTEST").empty


def test_an_id_is_one_interaction_in_each_version(deepchecks, project, client):
    for version, interactions, ignores in [
        ("v1", [reply("i"), reply("moved"), reply("i")], False),
        ("v1", [reply("i", output="skipped"), reply("new")], True),
        ("v1", [reply("moved", "other")], False),
        ("v2", [reply("i", output="Rain.")], False),
        ("v2", [], False),
    ]:
        deepchecks.log_batch_interactions(project, version, "PROD", interactions, ignore_duplicates=ignores)
    found = {name: (each.session_id, each.output) for name, each in stored(client, version="v1").items()}
    assert found == {"i": ("s", "Snow."), "new": ("s", "Snow."), "moved": ("other", "Snow.")}
    assert stored(client, version="v2")["i"].output == "Rain."
    generated = deepchecks.log_interaction(project, "v2", "PROD", reply(None, None))
    assert stored(client)[generated].session_id == generated


def test_two_updates_in_one_batch_keep_the_earlier_steps(deepchecks, project, client):
    deepchecks.log_interaction(project, "v1", "PROD", reply("i", steps=[Step("route", "weather")]))
    updates = [reply("i", output="Rain."), reply("i", information_retrieval=["a page"])]
    deepchecks.log_batch_interactions(project, "v1", "PROD", updates)
    assert [step.name for step in stored(client)["i"].steps] == ["route", "information_retrieval"]


def test_spans(deepchecks, project, client):
    def span(name, kind, start, end, parent="root", **fields):
        return Span(name, name, "t1", kind, parent, NOW + start, NOW + end, **fields)

    spans = [
        span("root", SpanKind.AGENT, 0, 5, None, input="Weather in Oslo?", output="Snow.", session_id="s"),
        span("get_forecast", SpanKind.TOOL, 1, 2, input='{"city": "Oslo"}', output="snow", steps=[Step("a", "b")]),
        span("answer", SpanKind.LLM, 3, 4, input="Weather in Oslo?", output="Snow.", input_tokens=9, output_tokens=2),
    ]
    for _ in range(2):
        deepchecks.log_spans(project, "v1", "EVAL", spans)
    tool, answer = stored(client, version="v1", environment="EVAL").values()
    assert (tool.tool_name, tool.arguments, tool.tool_response) == ("get_forecast", {"city": "Oslo"}, "snow")
    assert (answer.output, client.session("s").input_tokens) == ("Snow.", 9)
    raw = deepchecks.get_raw_spans(project, "v1", session_ids=["s"])
    assert [(each["context"]["span_id"], each["parent_id"], each["steps"]) for each in raw] == [
        ("root", None, None),
        ("get_forecast", "root", [{"a": "b"}]),
        ("answer", "root", None),
    ]
    deepchecks.annotate(project, "v1", tool.id, "bad", "stale")
    assert stored(client)[tool.id].annotation.reason == "stale"
    assert [each.interaction_type for each in deepchecks.data_iterator(project, "v1", "EVAL")] == ["Tool", "LLM"]
    with pytest.raises(Exception, match="annotated but not updated or deleted"):
        deepchecks.delete_interactions(project, "v1", [tool.id])


def test_spans_of_the_opentelemetry_sdk_keep_their_ids(deepchecks, project, client):
    attributes = {"openinference.span.kind": "TOOL", "input.value": "{}", "tags": ["a"], "big": 2**70}
    with pytest.raises(KeyError), TracerProvider().get_tracer("t").start_as_current_span("look", None) as span:
        span.set_attributes(attributes)
        raise KeyError("gone")
    deepchecks.api.send_spans(project, "v1", "PROD", [span])
    [found] = stored(client).values()
    assert (f"0x{found.session_id}", found.error) == (json.loads(span.to_json())["context"]["trace_id"], True)


def test_bad_input_is_named_and_stores_nothing(deepchecks, project, client):
    with pytest.raises(Exception, match=r"interactions\[1\].annotation"):
        deepchecks.log_batch_interactions(project, "v1", "PROD", [reply("a"), reply("b", annotation="superb")])
    with pytest.raises(Exception, match="no interaction 'a'"):
        deepchecks.update_interaction(project, "v1", "a", output="x")
    with pytest.raises(Exception, match="no interaction 'a'"):
        deepchecks.annotate(project, "v1", "a", "good")
    assert stored(client) == {}


def test_a_request_that_is_pinned_to_a_project_sees_no_other(deepchecks, server, project, client):
    deepchecks.log_interaction(project, "v1", "PROD", reply("i"))
    application = deepchecks.api.get_application(project)
    number = application["versions"][0]["id"]
    version, versions = f"application-versions/{number}", f"applications/{application['id']}/versions"

    def pinned(method, path, body=None):
        return server.http.request(method, f"/api/v1/{path}", json=body, headers={"x-steplens-project": f"{project}-2"})

    assert pinned("GET", f"applications?name={project}").json() == []
    assert pinned("GET", f"application-versions?app_name={project}").json() == []
    assert pinned("GET", "applications-extended").json() == {"items": []}
    by_name = {"app_name": project, "version_name": "v1", "interactions": [{"user_interaction_id": "j"}]}
    for request in [
        ("GET", versions),
        ("POST", versions, {"name": "v9"}),
        ("GET", f"{version}/interactions/i"),
        ("POST", f"{version}/interactions-download-all-by-filter", {}),
        ("DELETE", f"{version}/interactions", ["i"]),
        ("PUT", "annotations", {"application_version_id": number, "user_interaction_id": "i", "value": "bad"}),
        ("POST", "interactions", by_name),
    ]:
        assert pinned(*request).status_code == 404, request
    assert pinned("POST", "applications", {"name": project}).json()["name"] == f"{project}-2"
    assert pinned("POST", "interactions", by_name).status_code == 201
    assert list(stored(client)) == ["i"]


def test_changes_need_no_scores_and_outlast_a_crash(tmp_path):
    with Server(tmp_path) as server, server.client("app") as client:
        deepchecks = connect(server, "app")
        deepchecks.log_interaction("app", "v1", "PROD", reply("old", "earlier"))
        client.wait_until_scored()

        def change(updated, annotated, deleted):
            deepchecks.update_interaction("app", "v1", updated, output="Sleet.")
            deepchecks.annotate("app", "v1", annotated, "bad", "wrong")
            deepchecks.delete_interactions("app", "v1", [deleted, "never logged"])

        scorers = psutil.Process(server.process.pid).children(recursive=True)
        try:
            for scorer in scorers:
                scorer.suspend()
            deepchecks.log_batch_interactions("app", "v1", "PROD", list(map(reply, "abcdef")))
            change("a", "b", "c")
            assert client.status().pending
            server.kill()
        finally:
            for scorer in scorers:
                with suppress(psutil.NoSuchProcess):
                    scorer.kill()
        server.start()
        change("d", "e", "old")
        found = {name: (each.output, each.annotation is not None) for name, each in stored(client).items()}
        updated, annotated = ("Sleet.", False), ("Snow.", True)
        assert found == {"a": updated, "b": annotated, "d": updated, "e": annotated, "f": ("Snow.", False)}
        assert client.status().sessions == 1
