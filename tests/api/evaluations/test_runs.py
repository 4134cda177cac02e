import csv
import io
import json
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from steplens.schemas.errors import Conflict, InvalidInput
from tests.support import telemetry
from tests.support.agent import Agent, echo_cases, finished, make_set, start, summary
from tests.support.model import Model
from tests.support.server import Server
from tests.support.waiting import until


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    with Model() as model, Server(tmp_path_factory.mktemp("judged"), **model.server_settings(automatic=0)) as server:
        model.respond = lambda request: {"reason": "As asked.", "score": 2 if "grey" in str(request.content) else 5}
        yield server


@pytest.mark.parametrize("prefix", ["/v1", "/ai/api/v1"])
def test_a_set_is_made_run_and_reported_with_curl(judged, prefix):
    def curl(path, body=None, *options):
        sent = [] if body is None else ["-X", "POST", "-H", "Content-Type: application/json", "-d", json.dumps(body)]
        command = ["curl", "-sS", "--fail-with-body", "--noproxy", "*", *sent, *options, judged.url + prefix + path]
        text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return text if path.endswith("/csv") else json.loads(text)

    found = {"tool_name": "search_catalog", "args": {"text": "orders"}, "result": [{"id": 1}, {"id": 2}]}
    with Agent(
        lambda call: {"output": call.inputs["message"], "tool_calls": [found | {"result": [{"id": 1}]}]}
    ) as agent:
        agent_id = curl("/agent_configs", {"name": "Support", "url": agent.url})["id"]
        body = {"name": "Support", "description": "", "agent_config_id": agent_id, "rubric": "Score from 1 to 5."}
        path = f"/evaluation_sets/{curl('/evaluation_sets', body)['id']}"
        forms = {
            "red": "red",
            "blue": {"eval_text": "blue"},
            "grey": {"eval_text": "green", "eval_tool_calls": [found]},
        }
        curl(f"{path}/cases", [{"inputs": {"message": m}, "expected_output": form} for m, form in forms.items()])
        run_id = curl(f"{path}/run", None, "-X", "POST")["id"]
        until(lambda: curl(f"{path}/results?limit=10")["data"][0]["run_status"] != "RUNNING")
    listed = curl(f"{path}/results?limit=10")
    [run] = listed["data"]
    assert (listed["total"], run["id"], run["run_status"], run["num_cases"]) == (1, run_id, "COMPLETED", 3)
    assert run["scores"] == {"llm_judge": 4, "search_catalog_tool": 0.5}
    assert len(run["eval_set_hash"]) == len(run["agent_config_hash"]) == 64 and run["mean_execution_time"] > 0
    assert curl(f"/evaluation_results/{run_id}")["results"][0]["scores"][0]["reason"] == "As asked."
    rows = list(csv.DictReader(io.StringIO(curl(f"/evaluation_results/{run_id}/csv"))))
    assert [float(row["llm_judge"]) for row in rows] == [5, 5, 2]
    page = httpx.get(rows[0]["session_url"], trust_env=False)
    assert page.status_code == 200 and f"<title>Session {rows[0]['session_id']}" in page.text


def test_each_repetition_is_a_session_of_the_evaluation_environment(client):
    with Agent() as agent:
        path = make_set(client, {"url": agent.url, "version": "v7"}, echo_cases(2))
        report = finished(client, run := start(client, path, repetitions=3))
    results = report["results"]
    assert [(r["output"], r["repetition"]) for r in results] == [(f"word {n}", r) for n in (0, 1) for r in (0, 1, 2)]
    sessions = list(
        client.sessions(environment="evaluation", version="v7", metadata=[f"evaluation_run={report['id']}"])
    )
    assert {s.session_id: s.scores["instruction_following"].mean for s in sessions} == {
        r["session_id"]: r["properties"]["instruction_following"] for r in results
    }
    assert report["properties"]["instruction_following"]["scored"] == 6
    assert any("No judge" in note for note in report["notes"]) and report["scores"].get("llm_judge") is None
    first = client.request("GET", f"{run}/results", limit=4).json()
    assert (
        first["items"] + client.request("GET", f"{run}/results", cursor=first["next_cursor"]).json()["items"] == results
    )


def traced_spans(call):
    _, trace_id, parent, _ = call.headers["traceparent"].split("-")
    ids = int(trace_id, 16), int(parent, 16)
    tool = telemetry.tool() | {"session.id": "the agent's own"}
    return [
        telemetry.span(ids[0], n, ids[1], each) for n, each in enumerate((tool, telemetry.reply(answer="Snow.")), 1)
    ]


@pytest.mark.parametrize("is_late", [False, True])
def test_spans_that_the_agent_exports_join_its_session_once(client, is_late):
    def respond(call):
        if not is_late:
            telemetry.send(client, *traced_spans(call))
        return "Snow."

    with Agent(respond) as agent:
        finished(client, run := start(client, make_set(client, agent.url, echo_cases(1))))
    if is_late:
        telemetry.send(client, *traced_spans(agent.calls[0]))
    client.wait_until_scored()
    [session], [result] = client.sessions(), client.request("GET", run).json()["results"]
    assert (session.session_id, session.environment) == (result["session_id"], "evaluation")
    assert (session.interaction_count, session.span_count, session.input_tokens) == (2, 3, 10)
    assert result["properties"]["tool_completeness"] == session.scores["tool_completeness"].mean
    assert result["evaluators"] == session.evaluators != {}


@pytest.mark.parametrize("resource", [{}, {"openinference.project.name": "elsewhere"}])
def test_spans_follow_the_run_whatever_project_their_exporter_names(server, client, resource):
    with server.client() as exporter, Agent(lambda call: "Snow.") as agent:
        agent.open.clear()
        run = start(client, make_set(client, agent.url, echo_cases(1)))
        telemetry.send(exporter, *traced_spans(until(lambda: agent.calls)[0]), resource=resource)
        client.wait_until_scored()
        assert [session.environment for session in client.sessions()] == ["evaluation"]
        agent.open.set()
        finished(client, run)
    client.wait_until_scored()
    assert [session.span_count for session in client.sessions()] == [3]


def test_the_csv_holds_no_formula(client):
    with Agent(lambda call: "=1+1") as agent:
        run = start(client, make_set(client, agent.url, [{"inputs": "@a", "expected_output": "+b"}]))
        finished(client, run)
    [row] = csv.DictReader(io.StringIO(client.request("GET", f"{run}/csv").text))
    assert (row["inputs"], row["expected_output"], row["output"]) == ("'@a", "'+b", "'=1+1")


def test_cases_run_at_once_and_a_run_keeps_what_it_began_with(client):
    with Agent() as agent:
        agent.open.clear()
        path = make_set(client, agent.url, echo_cases(5), rubric="The first rubric.")
        run = start(client, path, concurrency=3)
        until(lambda: len(agent.calls) >= 3)
        client.request("PATCH", path, {"rubric": "Another."})
        client.request("DELETE", path)
        assert len(agent.calls) == 3
        agent.open.set()
        report = finished(client, run)
    assert (report["done"], report["grading"]["rubric"]) == (5, "The first rubric.")
    assert len(client.request("GET", f"{run}/cases").json()["items"]) == 5


def test_a_set_with_no_cases_is_not_run(client):
    with pytest.raises(InvalidInput, match="has no cases"):
        start(client, make_set(client, "http://agent.invalid"))


def holding_at(count):
    """An agent that answers the first `count` calls, and holds the others until it is opened."""

    def respond(call):
        if len(agent.calls) == count:
            agent.open.clear()
        return call.inputs["message"]

    return (agent := Agent(respond))


def held_run(client, agent, path):
    run = start(client, path, concurrency=1)
    until(lambda: summary(client, run)["done"] == 2 and len(agent.calls) == 3)
    return run


def test_an_agent_has_one_run_at_a_time_until_it_is_cancelled(client):
    with holding_at(2) as agent:
        run = held_run(client, agent, path := make_set(client, agent.url, echo_cases(5)))
        body = {"name": "second", "agent_config_id": summary(client, run)["agent_config_id"]}
        second = f"/v1/evaluation_sets/{client.request('POST', '/v1/evaluation_sets', body).json()['id']}"
        client.request("POST", f"{second}/cases", echo_cases(1))
        assert [client.http.post(f"{each}/run").status_code for each in (path, second)] == [409, 409]
        cancelled = client.request("POST", f"{run}/cancel").json()
        assert (cancelled["run_status"], cancelled["error"], cancelled["done"]) == ("ERROR", "It was cancelled.", 2)
        next_run = start(client, second)
        agent.open.set()
        assert finished(client, next_run)["run_status"] == "COMPLETED"
    assert len(finished(client, run)["results"]) == 2
    with pytest.raises(Conflict, match="already ended"):
        client.request("POST", f"{run}/cancel")


def asked_twice(agent):
    return [word for word, count in Counter(call.inputs["message"] for call in agent.calls).items() if count > 1]


@pytest.mark.parametrize("stop", [Server.stop, Server.kill])
def test_a_run_goes_on_after_a_restart_unless_its_agent_changed(tmp_path, stop):
    with holding_at(2) as agent, holding_at(2) as other, Server(tmp_path) as server, server.client() as client:
        run, changed = (held_run(client, each, make_set(client, each.url, echo_cases(5))) for each in (agent, other))
        client.request("PATCH", f"/v1/agent_configs/{summary(client, changed)['agent_config_id']}", {"version": "2"})
        stop(server)
        agent.open.set()
        server.start()
        report = finished(client, run)
        assert "config has changed" in finished(client, changed)["error"]
    assert (report["run_status"], [result["number"] for result in report["results"]]) == ("COMPLETED", [0, 1, 2, 3, 4])
    assert asked_twice(agent) == ["word 2"]


def test_two_processes_share_runs_through_the_store(tmp_path, installation):
    with holding_at(2) as agent, Agent() as held:
        settings = installation | {"evaluation_lease_seconds": 6}
        with Server(tmp_path / "a", **settings) as a, Server(tmp_path / "b", **settings) as b, b.client() as client:
            held.open.clear()
            path, together = make_set(client, held.url, echo_cases(1)), threading.Barrier(4)

            def race(server):
                together.wait()
                return server.http.post(f"{path}/run")

            with ThreadPoolExecutor(4) as pool:
                winner, *losers = sorted(pool.map(race, (a, b, a, b)), key=lambda reply: reply.status_code)
            assert [reply.status_code for reply in (winner, *losers)] == [200, 409, 409, 409]
            other = b if winner.url.port == a.port else a
            assert other.http.post(f"/v1/evaluation_results/{winner.json()['id']}/cancel").json()["error"]

            with a.client() as first:
                run = held_run(first, agent, make_set(first, agent.url, echo_cases(5)))
            a.kill()
            agent.open.set()
            report = finished(client, run)
    assert (report["run_status"], report["done"], asked_twice(agent)) == ("COMPLETED", 5, ["word 2"])
