import asyncio
import threading

import pytest
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from steplens.schemas.errors import Conflict, InvalidInput
from steplens.sdk.evaluations import evaluate, evaluate_async
from tests.support import telemetry
from tests.support.agent import Agent, echo_cases, finished, make_set
from tests.support.model import Model
from tests.support.server import Server
from tests.support.waiting import until


def repeat(inputs):
    message = inputs.pop("message")
    if message == "word 0":
        raise SystemExit("gave up")
    return message


async def repeat_later(inputs):
    await asyncio.sleep(0)
    return repeat(inputs)


@pytest.mark.parametrize("agent", [repeat, repeat_later])
def test_a_callable_gets_the_same_figures_with_and_without_a_server(client, agent):
    local, kept = (evaluate(agent, echo_cases(6), repetitions=2, client=each) for each in (None, client))
    same = {"run_status", "eval_set_hash", "agent_config_hash", "score_details", "properties", "failed", "notes"}
    assert local.model_dump(include=same) == kept.model_dump(include=same)
    assert (kept.run_status, kept.failed, kept.scores["exact_match"]) == ("COMPLETED", 2, 1)
    assert "gave up" in kept.results[0].error
    assert [result.case_key for result in local.results] == [result.case_key for result in kept.results]
    assert client.status().sessions == 12


def test_an_async_agent_runs_on_the_loop_of_its_caller():
    async def main():
        async def agent(inputs):
            return asyncio.get_running_loop() is loop

        loop = asyncio.get_running_loop()
        return await evaluate_async(agent, echo_cases(1))

    assert asyncio.run(main()).results[0].output is True


def test_a_callable_that_hangs_is_left_behind():
    release = threading.Event()
    report = evaluate(
        {"function": lambda inputs: release.wait(), "timeout_seconds": 0.05}, echo_cases(3), concurrency=1
    )
    release.set()
    assert [result.error for result in report.results] == ["it took more than 0.05 seconds"] * 3


def test_the_judge_is_asked_with_no_server(monkeypatch):
    with Model() as model:
        monkeypatch.setenv("STEPLENS_JUDGE_MODEL", model.name)
        monkeypatch.setenv("STEPLENS_JUDGE_BASE_URL", model.url)
        monkeypatch.setenv("STEPLENS_JUDGE_BUDGET_CALLS", "2")
        report = evaluate(str, echo_cases(3), rubric="Give 1 for a fine answer, or else 0.")
    assert report.judge and report.score_details["llm_judge"].model_dump() == {"mean": 1, "scored": 2, "total": 3}


def test_the_spans_of_a_callable_join_its_session(client, project):
    provider = TracerProvider()
    exporter = OTLPSpanExporter(f"{client.url}/v1/traces", headers={"x-steplens-project": project})
    provider.add_span_processor(SimpleSpanProcessor(exporter))

    def agent(inputs):
        with provider.get_tracer("agent").start_as_current_span("tool", attributes=telemetry.tool()):
            return "It is snowing."

    report = evaluate(agent, echo_cases(3), client=client)
    provider.shutdown()
    assert [(each.tools_used, each.interaction_count) for each in client.sessions()] == [(["get_forecast"], 2)] * 3
    assert report.properties["tool_completeness"].total == 3


def test_a_set_kept_in_code_is_mirrored_and_replaces_no_other(client):
    with Agent() as agent:
        made_by_hand = make_set(client, {"name": "a", "url": agent.url}, echo_cases(3), name="a")
        config = {"name": "a", "url": agent.url, "api_key": "only-here"}
        first, second = (evaluate(config, echo_cases(count), client=client) for count in (2, 1))
    mirror = f"/v1/evaluation_sets/{first.eval_set_id}"
    assert [client.request("GET", path).json()["num_cases"] for path in (made_by_hand, mirror)] == [3, 1]
    assert [run["id"] for run in client.request("GET", f"{mirror}/results").json()["data"]] == [second.id, first.id]
    assert agent.calls[0].headers["authorization"] == "Bearer only-here"
    assert not client.request("GET", f"/v1/agent_configs/{first.agent_config_id}").json()["has_api_key"]
    with pytest.raises(Conflict, match="kept in code"):
        client.request("POST", f"{mirror}/cases", echo_cases(1))


def test_a_misspelt_option_is_refused():
    with pytest.raises(InvalidInput, match="repetition: unknown field"):
        evaluate(repeat, echo_cases(1), repetition=2)


def test_a_run_lives_as_long_as_its_client(tmp_path):
    async def blocking(inputs):
        """Holds up its event loop until a lease that is younger than its own has lapsed."""
        body = {"name": "set", "agent": {"name": "gone", "function": "a:b"}, "cases": echo_cases(1)}
        abandoned = client.request("POST", "/v1/evaluation_results", body).json()["id"]
        again = client.http.post("/v1/evaluation_results", json=body).status_code
        return {"again": again, "end": finished(client, f"/v1/evaluation_results/{abandoned}")["error"]}

    with Server(tmp_path, evaluation_lease_seconds=3) as server, server.client() as client:
        report = evaluate(blocking, echo_cases(1), client=client)
    assert report.run_status == "COMPLETED"
    assert report.results[0].output == {"again": 409, "end": "Its client was silent for 3 seconds."}


def test_a_cancelled_run_stops_its_client(client):
    asked = []

    def agent(inputs):
        asked.append(inputs)
        if len(asked) == 1:
            [run] = until(lambda: client.request("GET", "/v1/evaluation_results").json()["data"])
            client.request("POST", f"/v1/evaluation_results/{run['id']}/cancel")
        return "yes"

    assert evaluate(agent, echo_cases(100), client=client, concurrency=1).error == "It was cancelled."
    assert len(asked) < 10
