"""Through a real server."""

import pytest

from steplens.schemas.comparison import Comparison
from steplens.schemas.errors import NotFound
from tests.support.model import Model
from tests.support.plugins import install_evaluator
from tests.support.server import Server
from tests.support.waiting import until


def session(version, session_id, request, value, steps=1):
    step = {"type": "generation", "input": request, "output": f"Reply of {version}.", "scores": {"quality": value}}
    return {"session_id": session_id, "version": version, "interactions": [step] * steps}


def compare(client, sessions=(), **query):
    client.log(sessions)
    client.wait_until_scored()
    query = {"baseline": "v1", "candidate": "v2", "source": "user"} | query
    return client.get(Comparison, "/v1/comparisons/versions", **query)


def quality(comparison):
    return next(score for score in comparison.scores if score.name == "quality")


def test_sessions_pair_by_id_and_sources_never_mix(client):
    sessions = [session(v, f"s{n}", "Hi", float(v == "v1" or n >= 10)) for v in ("v1", "v2") for n in range(30)]
    comparison = compare(client, sessions)
    assert (comparison.decision, comparison.pairing, comparison.worse_count) == ("fail", "session_id", 10)
    assert quality(comparison).difference == pytest.approx(-1 / 3, abs=1e-6)
    case = comparison.worse[0]
    assert (case.inputs, case.baseline.output, case.candidate.output) == ("Hi", "Reply of v1.", "Reply of v2.")
    assert case.baseline.session_id == case.candidate.session_id and case.candidate.version == "v2"
    offline = compare(client, source="offline")
    assert offline.decision == "pass" and "quality" not in [score.name for score in offline.scores]
    markdown = client.request("GET", "/v1/comparisons/versions", baseline="v1", candidate="v2", format="markdown")
    assert markdown.text.startswith("## steplens gate: pass")


def test_sessions_pair_by_their_whole_first_input(client):
    template = "A long template. " * 20
    sessions = [session(v, f"{v}-{n}", f"{template}{n % 25}", n % 5 / 4) for v in ("v1", "v2") for n in range(50)]
    comparison = compare(client, [*sessions, session("v1", "alone", "Something else", 0)])
    assert (comparison.decision, comparison.pairing, quality(comparison).cases) == ("pass", "first_input", 25)
    assert comparison.notes == ["Sessions of v1 that have no counterpart are left out: 1."]


@pytest.mark.parametrize("greeting", [True, False])
def test_other_traffic_is_compared_unpaired(client, greeting):
    sessions = [
        session(v, f"{v}-{n}", "Hi" if greeting else f"{v} asks {n}", float(n % 10 < good))
        for v, good in (("v1", 9), ("v2", 4))
        for n in range(40)
    ]
    comparison = compare(client, sessions)
    assert (comparison.decision, comparison.pairing, quality(comparison).difference) == ("fail", "unpaired", -0.5)


def test_the_steps_of_a_session_are_one_piece_of_evidence(client):
    sessions = [session(v, f"s{n}", "Hi", float(v == "v1"), steps=50) for v in ("v1", "v2") for n in range(3)]
    comparison = compare(client, sessions)
    assert (comparison.decision, quality(comparison).cases) == ("inconclusive", 3)


def test_a_version_that_stops_replying_does_not_pass(client):
    def logged(version, n):
        call = {"type": "tool_use", "input": "Weather?", "action": "get_weather()", "tool_response": "Sunny weather."}
        reply = [{"type": "generation", "input": "Weather?", "output": "Sunny."}] * (version == "v1" or n % 2)
        return {"session_id": f"s{n}", "version": version, "interactions": [call, *reply]}

    sessions = [logged(version, n) for version in ("v1", "v2") for n in range(60)]
    comparison = compare(client, sessions, source="offline", scores=["instruction_following"])
    assert comparison.decision == "inconclusive" and "50% of the candidate's" in comparison.reasons[0]


def test_only_the_projects_own_sessions_are_seen(server, client):
    compare(client, [session(v, "s", "Hi", 1) for v in ("v1", "v2")])
    with server.client("another-project") as other, pytest.raises(NotFound, match="version 'v1'"):
        other.get(Comparison, "/v1/comparisons/versions", baseline="v1", candidate="v2")


def test_a_changed_rubric_or_judge_makes_versions_incomparable(tmp_path):
    def judged(version):
        messages = [{"role": "user", "content": f"Greet {version}."}, {"role": "assistant", "content": "Hello!"}]
        client.log([{"session_id": version, "version": version, "messages": messages}])
        until(lambda: any(each.scores and each.score for each in client.sessions(version=version, source="judge")))

    def changed(baseline, candidate):
        return "changed" in compare(client, baseline=baseline, candidate=candidate, source="judge").reasons[0]

    with Model() as model, Server(tmp_path, **model.server_settings()) as server:
        client = server.client()
        judged("v1")
        judged("v2")
        client.request("PUT", "/v1/rubrics/tone", {"question": "Is it kind?"})
        judged("v3")
        server.stop()
        server.start(judge_model="another")
        judged("v4")
        assert [changed("v1", "v2"), changed("v2", "v3"), changed("v3", "v4")] == [False, True, True]


def test_changed_evaluators_and_missing_scores_prevent_a_pass(tmp_path):
    def logged(version):
        # A key of this name in the metadata is not the release of the evaluators.
        return [session(version, f"{version}-{n}", str(n), 1) | {"metadata": {"evaluators": n}} for n in range(30)]

    broken = (
        "from steplens.evaluators.registry import Evaluator\n"
        "evaluator = Evaluator('broken', 'generation', 1, lambda session: 1 / 0)\n"
    )
    with Server(tmp_path, {"PYTHONPATH": str(tmp_path)}) as server:
        assert compare(server.client(), [*logged("v1"), *logged("v2")], source="offline").decision == "pass"
        server.stop()
        install_evaluator(tmp_path, "broken", broken)
        comparison = compare(server.start().client(), logged("v3"), source="offline", candidate="v3")
    assert comparison.decision == "inconclusive" and "offline evaluators changed" in comparison.reasons[0]
    assert comparison.reasons[1:] == ["Scores are missing in 30 of 30 sessions of v3."]
