"""What evaluators, evaluation runs and imports make of masks."""

from tests.support.agent import Agent, finished, make_set, start
from tests.support.stored import everything_in

TOKEN = "7Qm2" * 12


def test_a_bare_copy_of_a_masked_token_is_not_taken_for_an_invention(client):
    action = {"name": "check_key", "arguments": {"token": TOKEN}}
    step = {
        "type": "tool_use",
        "input": f"Check Authorization: Bearer {TOKEN}",
        "action": action,
        "tool_response": "ok",
    }
    client.log({"session_id": "s", "interactions": [step]})
    client.wait_until_scored()
    assert client.session("s").scores["tool_calling"].mean > 0.9


def test_cases_and_results_are_masked_alike_and_an_import_knows_its_records(server, client):
    key = f"sk-{TOKEN}"
    with Agent(lambda call: key) as agent:
        path = make_set(client, agent.url, [{"inputs": {"message": "Which key?"}, "expected_output": key}])
        [result] = finished(client, start(client, path))["results"]
    assert result["output"] == result["expected_output"] != key
    records = [{"kind": "session", "data": {"session_id": "s", "interactions": [{"type": "generation", "input": key}]}}]
    assert [client.request("POST", "/v1/import", records).json()["known"] for _ in range(2)] == [0, 1]
    assert key.encode() not in everything_in(server)
