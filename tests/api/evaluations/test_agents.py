import base64
import time

import pytest

from steplens.schemas.errors import InvalidInput
from tests.support.agent import Agent, Reply, echo_cases, finished, make_set, start
from tests.support.model import Failure, Model

SECRETS = ("password-in-url", "token-in-query", "key-in-header")


def with_secrets(agent, suffix=""):
    password, token, key = (secret + suffix for secret in SECRETS)
    url = f"http://me:{password}@127.0.0.1:{agent.port}/ask?mode=fast&token={token}"
    return {"name": "agent", "url": url, "headers": {"X-Api-Key": key}}


def test_secrets_reach_the_agent_and_nothing_else(server, client):
    def respond(call):
        told = {"output": [call.path, call.headers["x-api-key"], call.headers["authorization"]]}
        return Reply(told, 401 if call.inputs["message"] == "word 0" else 200)

    with Agent(respond) as agent:
        report = finished(client, run := start(client, make_set(client, with_secrets(agent), echo_cases(2))))
    basic = base64.b64encode(b"me:password-in-url").decode()
    call = agent.calls[0]
    assert call.path == "/ask?mode=fast&token=token-in-query"
    assert (call.headers["x-api-key"], call.headers["authorization"]) == ("key-in-header", f"Basic {basic}")
    assert "HTTP 401" in report["results"][0]["error"]

    paths = ["/v1/agent_configs", run, f"{run}/csv", "/v1/sessions", "/v1/interactions"]
    paths += [f"/v1/spans?session_id={result['session_id']}" for result in report["results"]]
    shown = [client.http.get(path).raise_for_status().text for path in paths] + [server.log.read_text()]
    shown.append(client.http.post("/v1/agent_configs", json=with_secrets(agent, "\n")).text)
    assert [secret for secret in (*SECRETS, basic) if secret in "".join(shown)] == []

    rotated = client.request("POST", "/v1/agent_configs", with_secrets(agent, "-2")).json()
    assert rotated["agent_config_hash"] == report["agent_config_hash"]
    assert rotated["url"] == f"http://***@127.0.0.1:{agent.port}/ask?mode=fast&token=***"


def test_secrets_outlast_an_edit_but_not_a_change_of_url(client):
    with Agent() as agent, Agent() as other:
        path = make_set(client, with_secrets(agent), echo_cases(1))
        config = client.request("GET", "/v1/agent_configs").json()["items"][0]
        address = f"/v1/agent_configs/{config['id']}"
        client.request("PUT", address, config | {"description": "edited"})
        finished(client, start(client, path))
        with pytest.raises(InvalidInput, match="write its credentials again"):
            client.request("PATCH", address, {"url": config["url"].replace(str(agent.port), str(other.port))})
        moved = client.request("PATCH", address, {"url": other.url}).json()
        finished(client, start(client, path))
    assert agent.calls[0].headers["x-api-key"] == "key-in-header" and "token-in-query" in agent.calls[0].path
    assert other.calls[0].headers.keys().isdisjoint({"x-api-key", "authorization"})
    assert moved["agent_config_hash"] != config["agent_config_hash"]


def test_each_failure_costs_only_its_own_case(client):
    with Agent() as elsewhere:
        replies = {
            "HTTP 500: broken": Reply("broken", 500),
            "redirects are not followed": Reply("", 307, {"location": elsewhere.url}),
            "over the limit of 8 MB": Reply(b"x" * 9 * 2**20),
            "is empty": Reply(""),
            "not valid JSON": Reply('{"output": ', headers={"content-type": "application/json"}),
            "nested more than 100": Reply("[" * 150 + "]" * 150),
            "needs a `tool_name`": {"output": "a", "tool_calls": [{}]},
            "reported an error: no quota": {"error": "no quota"},
            "fine": "fine",
        }
        with Agent(lambda call: replies[call.inputs]) as agent:
            cases = [{"inputs": name, "expected_output": name} for name in replies]
            report = finished(client, start(client, make_set(client, agent.url, cases)))
    *failures, fine = report["results"]
    assert [each["error"] for each in failures if each["inputs"] not in each["error"]] == []
    assert (report["run_status"], report["failed"], fine["error"], elsewhere.calls) == ("COMPLETED", 8, None, [])
    assert report["score_details"]["exact_match"] == {"mean": 1, "scored": 1, "total": 9}


def test_an_answer_that_never_ends_times_out_and_the_run_goes_on(client):
    def dripping():
        while True:
            time.sleep(0.05)
            yield b"."

    with Agent(lambda call: Reply(dripping())) as agent:
        path = make_set(client, {"url": agent.url, "timeout_seconds": 0.5}, echo_cases(2))
        report = finished(client, start(client, path, concurrency=1))
    assert ["more than 0.5 seconds" in each["error"] for each in report["results"]] == [True, True]


def test_a_model_is_asked_with_its_system_prompt_and_again_when_busy(client):
    with Model("small") as model:
        model.script(Failure(429), '{"city": "Oslo"}')
        agent = {"model": "small", "base_url": model.url, "api_key": "model-key", "system_prompt": "Name the city."}
        agent |= {"parameters": {"temperature": 0}, "output_schema": {"type": "object"}}
        case = {"inputs": {"message": "Norway?"}, "expected_output": {"city": "Oslo"}}
        report = finished(client, start(client, make_set(client, agent, [case])))
    request = model.requests[1]
    assert (request.path, request.headers["authorization"]) == ("/v1/chat/completions", "Bearer model-key")
    assert (request.instructions, request.content, request.body["temperature"]) == ("Name the city.", "Norway?", 0)
    assert (report["llm_name"], report["results"][0]["output"]) == ("small", {"city": "Oslo"})
    assert client.session(report["results"][0]["session_id"]).input_tokens == 100


def test_the_server_never_imports_a_function(client):
    with pytest.raises(InvalidInput, match="kept in code"):
        start(client, make_set(client, {"function": "json:dumps"}, echo_cases(1)))
