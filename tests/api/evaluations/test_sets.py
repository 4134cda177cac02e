import json

import pytest

from steplens.api import examples
from steplens.schemas.errors import Conflict, InvalidInput, NotFound, TooLarge
from tests.support.agent import Agent, echo_cases, finished, make_set, start

UNUSED = "http://agent.invalid/answer"
MESSAGE = {"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]}


def get(client, path, **query):
    return client.request("GET", path, **query).json()


def cases_of(client, path):
    return [(case["inputs"], case["expected_output"]) for case in get(client, f"{path}/cases")["items"]]


def test_cases_are_added_edited_paged_and_deleted(client):
    path = make_set(client, UNUSED, echo_cases(3))
    added = client.request("POST", f"{path}/cases", {"inputs": "alone", "expected_output": 2**70}).json()
    first = get(client, f"{path}/cases", limit=3)
    assert [case["expected_output"] for case in first["items"]] == ["word 0", "word 1", "word 2"]
    assert get(client, f"{path}/cases", cursor=first["next_cursor"]) == {"items": [added], "next_cursor": None}

    one, two, _ = (f"{path}/cases/{case['id']}" for case in first["items"])
    client.request("PATCH", one, {"expected_output": "changed"})
    client.request("DELETE", two)
    assert [expected for _, expected in cases_of(client, path)] == ["changed", "word 2", 2**70]
    assert get(client, one)["inputs"] == {"message": "word 0"}
    with pytest.raises(NotFound):
        get(client, two)


def test_the_hash_follows_the_cases_and_the_rubric_alone(client):
    path = make_set(client, UNUSED, echo_cases(2))
    before = get(client, path)["eval_set_hash"]
    reworded = [
        {**case, "name": "n", "expected_output": {"eval_text": case["expected_output"]}} for case in echo_cases(2)
    ]
    assert get(client, make_set(client, UNUSED, reworded[::-1], name="other"))["eval_set_hash"] == before
    assert client.request("PATCH", path, {"description": "new"}).json()["eval_set_hash"] == before
    with_rubric = client.request("PUT", path, get(client, path) | {"rubric": "From 1 to 5."}).json()["eval_set_hash"]
    client.request("POST", f"{path}/cases", echo_cases(1))
    assert len({before, with_rubric, get(client, path)["eval_set_hash"]}) == 3


@pytest.mark.parametrize(
    ("case", "error", "message"),
    [
        ({"inputs": {"message": 1}}, InvalidInput, "case 2: inputs.message does not match the agent's input_schema"),
        ({"inputs": {"message": ""}, "expected_output": {"n": 1}}, InvalidInput, "case 2: .* output_schema"),
        ({"inputs": {"message": ""}, "expected_output": {"eval_tool_calls": [{}]}}, InvalidInput, "tool_name"),
        ({"inputs": {"message": ""}, "expected_ouptut": ""}, InvalidInput, "expected_ouptut: unknown field"),
        ({"inputs": json.loads("[" * 150 + "]" * 150)}, InvalidInput, "nested more than 100"),
        ({"inputs": {"message": "x" * 5 * 2**20}}, TooLarge, "over the limit of 4 MB"),
        ("text", InvalidInput, "case 2: a case must be an object"),
    ],
)
def test_one_bad_case_is_named_and_none_is_added(client, case, error, message):
    path = make_set(client, {"url": UNUSED, "input_schema": MESSAGE, "output_schema": MESSAGE})
    with pytest.raises(error, match=message):
        client.request("POST", f"{path}/cases", [*echo_cases(1), case])
    assert get(client, path)["num_cases"] == 0


def test_half_an_emoji_is_mended(client):
    path = make_set(client, UNUSED)
    body, headers = rb'{"inputs": {"message": "hi \ud83d"}}', {"content-type": "application/json"}
    assert client.http.post(f"{path}/cases", content=body, headers=headers).json()["inputs"] == {"message": "hi \ufffd"}


def test_a_schema_never_fetches_a_reference(client, tmp_path):
    (tmp_path / "schema.json").write_text("{}")
    for reference in ("http://schemas.invalid/a.json", (tmp_path / "schema.json").as_uri()):
        with pytest.raises(InvalidInput, match="self-contained"):
            make_set(client, {"url": UNUSED, "input_schema": {"$ref": reference}})
    make_set(client, {"url": UNUSED, "input_schema": {"$ref": "#/$defs/a", "$defs": {"a": MESSAGE}}}, echo_cases(1))


CALLS = {"eval_text": "Snø", "eval_tool_calls": [{"tool_name": "look"}]}
TABLE = 'Message;Eval Text;eval_tool_calls;Expected output\na, b;;;007\nc;Snø;"[{""tool_name"": ""look""}]";'
SAVED = [
    {"inputs": {"message": "a, b"}, "expected_output": "007"},
    {"inputs": {"message": "c"}, "expected_output": CALLS},
]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps(SAVED, indent=2).encode("utf-8-sig")),
        ("a.json", json.dumps({"cases": SAVED}).encode()),
        ("a.jsonl", "\r\n".join(map(json.dumps, SAVED)).encode()),
        ("a.csv", TABLE.encode("utf-16")),
    ],
)
def test_files_give_the_same_cases(client, name, content):
    path = make_set(client, UNUSED)
    assert client.http.post(f"{path}/cases/upload", files={"file": (name, content)}).is_success
    assert client.http.post(f"{path}/cases/upload", content=content).is_success
    assert cases_of(client, path) == [(case["inputs"], case["expected_output"]) for case in SAVED] * 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("message,answer\nhi,hello", "line 2: name a column `inputs` or `expected_output`"),
        ('inputs,expected\nok,1\n"{""message"": 1",2', "line 3, inputs: not valid JSON"),
        ("inputs,expected\n,1", "line 2: inputs"),
        ("inputs,expected\na,1\nExported on Monday", "line 3: one cell"),
        ("inputs,expected\n", "holds no cases"),
    ],
)
def test_a_doubtful_file_is_refused(client, content, message):
    response = client.http.post(f"{make_set(client, UNUSED)}/cases/upload", files={"file": ("a.csv", content)})
    assert (response.status_code, message in response.text) == (422, True), response.text


def test_a_good_session_becomes_a_case_with_its_reply_and_calls(client):
    client.log([examples.SESSIONS["messages"]["value"] | {"session_id": "s"}])
    client.wait_until_scored()
    schema = {"properties": {"question": {"type": "string"}}, "required": ["question"]}
    path = make_set(client, {"url": UNUSED, "input_schema": schema})
    case = client.request("POST", f"{path}/cases/from_session", {"session_id": "s"}).json()
    assert case["inputs"] == {"question": "What is the weather in Oslo?"}
    assert case["expected_output"] == {
        "eval_text": "It is snowing in Oslo, at -3 C.",
        "eval_tool_calls": [{"tool_name": "get_forecast", "args": {"city": "Oslo"}, "result": "Oslo: snow, -3 C"}],
    }


def test_a_failure_becomes_a_case_that_does_not_expect_the_failure(client):
    turns = [{"type": "generation", "input": "Hello", "output": "Hello!"}]
    turns.append({"type": "generation", "input": "Two and two?", "output": "5", "annotation": {"verdict": "bad"}})
    client.log([{"session_id": "s", "interactions": turns}])
    client.wait_until_scored()
    path = make_set(client, UNUSED)
    case = client.request("POST", f"{path}/cases/from_session", {"session_id": "s"}).json()
    assert (case["inputs"]["message"], case["expected_output"]) == ("Two and two?", None)
    assert [message["content"] for message in case["inputs"]["messages"]] == ["Hello", "Hello!", "Two and two?"]
    corrected = client.request("POST", f"{path}/cases/from_session", {"session_id": "s", "expected_output": "4"})
    assert corrected.json()["expected_output"] == "4"


def test_nothing_is_reached_from_another_project(server, client):
    with Agent() as agent:
        path = make_set(client, agent.url, echo_cases(1))
        report = finished(client, run := start(client, path))
    agent_path, case = (
        f"/v1/agent_configs/{report['agent_config_id']}",
        f"{path}/cases/{report['results'][0]['case_id']}",
    )
    reads = [path, case, agent_path, f"{path}/cases", f"{path}/results", run]
    reads += [f"{run}/{part}" for part in ("csv", "summary", "results", "cases")]
    requests = [("GET", each, None) for each in reads]
    requests += [(method, each, {}) for method in ("PATCH", "DELETE") for each in (path, case, agent_path)]
    requests += [("POST", each, {}) for each in (f"{path}/run", f"{path}/cases", f"{run}/cancel", f"{run}/attempts")]
    requests.append(("POST", "/v1/evaluation_sets", {"name": "x", "agent_config_id": report["agent_config_id"]}))
    with server.client("stranger") as stranger:
        assert {stranger.http.request(m, each, json=body).status_code for m, each, body in requests} == {404}
        assert get(stranger, "/v1/agent_configs")["items"] == get(stranger, "/v1/evaluation_sets")["items"] == []
        assert get(stranger, "/v1/evaluation_results") == {"data": [], "total": 0}


def test_an_agent_is_deleted_after_its_sets(client):
    path = make_set(client, UNUSED, echo_cases(1))
    agent = f"/v1/agent_configs/{get(client, path)['agent_config_id']}"
    with pytest.raises(Conflict):
        client.request("DELETE", agent)
    client.request("DELETE", path)
    client.request("DELETE", agent)
    assert get(client, "/v1/agent_configs")["items"] == []
