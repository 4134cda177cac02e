import gzip
import json

import pytest

from steplens.api import examples
from tests.support.telemetry import bad_session, good_session


def test_a_logged_session_is_scored_and_rolled_up(client):
    session = good_session("s", environment="staging", metadata={"plan": "pro"})
    session["interactions"][0] |= {
        "model": "gpt-4o-mini",
        "input_tokens": 1000,
        "output_tokens": 100,
        "started_at": "2026-05-01T10:00:00Z",
        "ended_at": "2026-05-01T10:00:02Z",
        "steps": [{"name": "rewrite", "value": "Oslo weather"}],
    }
    client.log([session])
    client.wait_until_scored()

    rollup = client.session("s")
    assert (rollup.verdict, rollup.first_failure, rollup.interaction_count) == ("good", None, 2)
    assert (rollup.input_tokens, rollup.output_tokens, rollup.duration_ms) == (1000, 100, 2000)
    assert rollup.cost == pytest.approx(1000 * 0.15e-6 + 100 * 0.6e-6)
    assert {name: (each.scored, each.total) for name, each in rollup.scores.items()} == {
        "tool_calling": (1, 1),
        "planning_efficiency": (1, 1),
        "tool_completeness": (1, 1),
        "instruction_following": (1, 1),
    }
    call, reply = client.interactions(session_id="s")
    assert (call.tool_name, call.arguments, call.error) == ("get_forecast", {"city": "Oslo"}, False)
    assert [(step.name, step.value) for step in call.steps] == [("rewrite", "Oslo weather")]
    assert (reply.type, reply.tool_response) == ("generation", None)


def test_an_unrecovered_fault_names_its_interaction(client):
    [result] = client.evaluate([bad_session("s")])
    assert (result.verdict, result.first_failure) == ("bad", result.interactions[0].id)
    assert result.interactions[0].scores["tool_calling"].fault == "unknown_tool"
    assert client.status().sessions == 0


@pytest.mark.parametrize("example", examples.SESSIONS.values(), ids=examples.SESSIONS)
def test_evaluate_agrees_with_what_is_stored(client, example):
    [evaluated] = client.evaluate([example["value"]])
    client.log([example["value"]])
    client.wait_until_scored()
    assert evaluated.verdict == "good"
    assert list(client.interactions(session_id=evaluated.session_id)) == evaluated.interactions


def test_evaluate_keeps_order_and_repeated_ids_apart(client):
    results = client.evaluate([good_session("a"), bad_session("a"), {"session_id": "b", "messages": []}])
    assert [result.verdict for result in results] == ["good", "bad", "unknown"]


def test_a_session_arrives_in_several_requests(client):
    whole = good_session("s")
    first, second = ({"session_id": "s", "interactions": [each]} for each in whole["interactions"])
    for part in (first | {"version": "v1"}, second, second, whole):
        client.log([part])
        client.wait_until_scored()
    assert [(each.version, each.interaction_count) for each in client.sessions()] == [("v1", 2)]


def test_a_session_can_be_annotated_as_soon_as_it_is_acknowledged(client):
    client.log([good_session("s")])
    client.annotate("s", verdict="bad")
    client.wait_until_scored()
    assert (client.session("s").verdict, client.session("s", source="offline").verdict) == ("bad", "good")


def test_two_explicit_versions_are_two_sessions(client):
    client.log([good_session("s", version="v1"), bad_session("s", version="v2")])
    client.wait_until_scored()
    assert [client.session("s", version=version).verdict for version in ("v1", "v2")] == ["good", "bad"]


def test_removing_interactions_removes_their_rows(client):
    client.log([good_session("s")])
    client.wait_until_scored()
    for interaction, left in zip(list(client.interactions()), (1, 0), strict=True):
        client.log([{"session_id": "s", "removed_interactions": [interaction.id]}])
        assert client.wait_until_scored().sessions == len(list(client.interactions())) == left


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"interactions": [{"type": "thinking"}]}, "interactions[0].type"),
        ({"interactions": [{"type": "generation", "outptu": "x"}]}, "interactions[0].outptu: unknown field"),
        ({"interactions": None, "messages": [{"role": "narrator"}]}, "messages[0].role"),
        ({"interactions": None}, "`interactions` or `messages`"),
        ({"tools": [{"description": "nameless"}]}, "tools[0].name"),
        ({"session_id": ""}, "session_id"),
    ],
)
def test_bad_input_names_the_item_and_the_field(client, change, named):
    response = client.http.post("/v1/sessions", json=[good_session("a"), good_session("b") | change])
    assert response.status_code == 422
    assert response.json()["detail"].startswith("item 1: ")
    assert named in response.json()["detail"]
    assert client.wait_until_scored().sessions == 0


def test_broken_json_is_refused_with_its_place(client):
    response = client.http.post("/v1/sessions", content=b'{"session_id": ')
    assert (response.status_code, "line 1" in response.json()["detail"]) == (400, True)


def test_half_an_emoji_and_nul_harm_nothing(client):
    odd = "a\ud83e\x00b"
    session = good_session(odd, metadata={odd: odd})
    session["interactions"][1]["output"] = odd
    body = gzip.compress(json.dumps([session, good_session("neighbour")]).encode())
    client.http.post("/v1/sessions", content=body, headers={"content-encoding": "gzip"}).raise_for_status()
    client.wait_until_scored()
    mended = "a\ufffd\x00b"
    assert client.session(mended).metadata == {mended: mended}
    assert list(client.interactions(session_id=mended))[1].output == mended
    assert client.session("neighbour").verdict == "good"
    assert len(client.request("GET", "/v1/export", format="jsonl").content.splitlines()) >= 2


def test_large_integers_stay_exact(client):
    arguments = {"small": 9007199254740993, "large": 2**64 + 1}
    action = {"name": "pay", "arguments": arguments}
    client.log([{"session_id": "s", "interactions": [{"type": "Tool Use", "action": action}]}])
    client.wait_until_scored()
    [call] = client.interactions()
    assert (call.arguments, str(2**64 + 1) in call.action) == (arguments, True)


def test_an_inline_image_stays_out_of_lists(client):
    session, image = good_session("s"), "data:image/png;base64," + "QUJD" * 2**20
    session["interactions"][0]["tool_response"] = image
    client.log([session])
    client.wait_until_scored()
    listed = next(client.interactions(session_id="s"))
    assert (listed.tool_response, listed.truncated) == ("[image/png, 3,145,728 bytes]", ["tool_response"])
    assert next(client.interactions(session_id="s", expand=True)).tool_response == image
