"""A real server with a judge that looks at everything."""

import json

import pytest

from steplens.schemas.errors import InvalidInput, NotFound
from steplens.schemas.judge import JudgeCall, JudgeStatus, Rubrics, Standing
from tests.support.judging import blaming, lookup, reply, session
from tests.support.model import Failure, Model, Text
from tests.support.server import Server, run_steplens
from tests.support.telemetry import send, span
from tests.support.waiting import until


@pytest.fixture(scope="module")
def running_model():
    with Model() as running:
        yield running


@pytest.fixture(scope="module")
def server(running_model, tmp_path_factory):
    settings = running_model.server_settings(input_price=1, output_price=5)
    with Server(tmp_path_factory.mktemp("judged"), **settings) as running:
        yield running


@pytest.fixture
def model(running_model):
    running_model.requests.clear()
    running_model.respond = blaming("WRONG")
    return running_model


def standing(client, session_id):
    return client.get(Standing, "/v1/judge/standing", session_id=session_id)


def judge(client, *sessions):
    client.log(sessions)
    client.wait_until_scored()
    for each in sessions:
        until(lambda each=each: standing(client, each["session_id"]).state != "waiting")


def rescore(client, **query):
    client.request("POST", "/v1/rescore", **query)
    until(lambda: not client.get(JudgeStatus, "/v1/judge").owed)
    client.wait_until_scored()


def test_scores_are_kept_beside_offline_ones_with_their_prompt_and_cost(client, model):
    judge(client, session("s", lookup(1), lookup("WRONG"), reply()))
    rollup, steps = client.session("s"), list(client.interactions(session_id="s", source="judge"))
    assert (rollup.verdict, rollup.source, rollup.sources) == ("bad", "judge", ["offline", "judge"])
    assert rollup.first_failure == steps[1].id
    assert [step.verdict for step in steps] == ["good", "bad", "good"]
    assert steps[1].scores["tool_calling"].evidence == ["WRONG"]
    assert [step.id for step in client.interactions(source="judge", fault="contradicts_request")] == [steps[1].id]
    assert client.session("s", source="offline").source == "offline"
    call = client.get(JudgeCall, "/v1/judge/call", session_id="s", interaction_id=steps[1].id)
    assert (call.instructions, call.prompt) == (model.requests[1].instructions, model.requests[1].content)
    assert json.loads(call.reply)["tool_calling"]["label"] == "failed"
    assert (call.spent.tokens, call.spent.cost) == (120, pytest.approx(0.0002))
    assert client.get(JudgeCall, "/v1/judge/call", session_id="s").prompt == model.requests[3].content
    with pytest.raises(NotFound):
        client.get(JudgeCall, "/v1/judge/call", session_id="s", project="another")


def test_only_what_changed_is_paid_for(server, client, model, project):
    judge(client, session("s", lookup(1), reply()))
    revision = client.session("s").revision
    rescore(client)
    assert len(model.requests) == 3
    assert client.session("s").revision > revision
    judge(client, session("s", lookup(1), reply(), reply("Two are left.", "How many?")))
    assert len(model.requests) == 5
    judge(client, session("twin", lookup(1), reply()))
    assert len(model.requests) == 5
    assert client.get(JudgeCall, "/v1/judge/call", session_id="twin").cached
    judge(server.client(f"{project}-other"), session("s", lookup(1), reply()))
    assert len(model.requests) == 8


def test_a_constraint_from_another_trace_is_seen(client, model):
    def export(number, interaction):
        attributes = {"session.id": "s", "steplens.interaction": json.dumps(interaction)}
        send(client, span(number, number, attributes=attributes))

    def respond(request):
        return blaming("leather boots" if "Nothing of leather" in request.content else "WRONG")(request)

    model.respond = respond
    export(1, reply("Noted.", "Nothing of leather, ever."))
    export(2, reply("Size 42.", "What was my size?"))
    export(3, lookup("leather boots", request="Find me footwear."))
    client.wait_until_scored()
    until(lambda: standing(client, "s").cause == "judged")
    steps = list(client.interactions(session_id="s", source="judge"))
    assert [step.verdict for step in steps] == ["good", "good", "bad"]
    assert client.session("s").first_failure == steps[2].id


def test_images_half_an_emoji_and_large_integers_reach_the_judge_safely(client, model):
    numbers = lookup([9007199254740993, 2**64 + 1], "data:image/png;base64," + "A" * 4_000_000)
    odd = session("odd\0\ud83e", numbers, lookup({"k\0\ud83e": "v\0\ud83e"}))
    headers = {"content-type": "application/json"}
    client.http.post(
        "/v1/sessions", content=json.dumps([odd, session("neighbour")]), headers=headers
    ).raise_for_status()
    client.wait_until_scored()
    until(lambda: [rollup.verdict for rollup in client.sessions(source="judge")] == ["good", "good"])
    prompt = next(request.content for request in model.requests if "image/png" in request.content)
    assert all(text in prompt for text in ("[image/png, 3,000,000 bytes]", "9007199254740993", str(2**64 + 1)))
    assert max(len(request.content) for request in model.requests) < 2000


def test_an_unusable_reply_is_an_error_that_a_rescore_asks_about_again(client, model):
    model.script(*[Text('{"tool_calling": {"evid', "length")] * 3)
    judge(client, session("s"))
    failed, fine = client.interactions(session_id="s", source="judge")
    assert {(score.state, score.value) for score in failed.scores.values()} == {("error", None)}
    assert "cut off" in failed.scores["tool_calling"].reason
    assert (failed.verdict, fine.verdict) == ("unknown", "good")
    assert next(client.interactions(session_id="s")).scores["tool_calling"].source == "offline"
    rescore(client, session_id="s")
    assert [step.verdict for step in client.interactions(session_id="s", source="judge")] == ["good", "good"]
    assert len(model.requests) == 6


def test_a_smaller_context_than_was_configured_is_found_and_the_cut_recorded(client, model):
    def respond(request):
        if len(request.instructions + request.content) > 8000 * 3:
            return Failure(400, "This model's maximum context length is 8192 tokens.")
        return blaming("WRONG")(request)

    model.respond = respond
    judge(client, session("s", *(lookup(n, "stock " * 1500) for n in range(8))))
    steps = list(client.interactions(session_id="s", source="judge"))
    assert {step.score for step in steps} == {1}
    assert client.get(JudgeCall, "/v1/judge/call", session_id="s", interaction_id=steps[-1].id).left_out
    asked = len(model.requests)
    rescore(client)
    assert len(model.requests) == asked


def test_overflow_that_no_cut_cures_is_an_error_and_no_bad_score(client, model):
    model.respond = lambda _: Failure(400, "the request exceeds the available context size")
    judge(client, session("s", lookup(1, "stock " * 3000)))
    assert (standing(client, "s").state, client.session("s", source="judge").score) == ("error", None)
    assert "context size" in standing(client, "s").reason


def test_a_judge_that_is_down_is_tried_again_by_itself(client, model):
    model.respond = lambda _: Failure(429, "too fast", retry_after=0)
    judge(client, session("s"))
    score = next(client.interactions(session_id="s", source="judge")).scores["tool_calling"]
    assert (standing(client, "s").cause, score.state, score.value) == ("judge_down", "error", None)
    assert "429: too fast" in score.reason
    assert client.session("s").source == "offline"
    model.respond = blaming("WRONG")
    until(lambda: standing(client, "s").cause == "judged")


def test_rubrics_belong_to_a_project_and_a_rescore_applies_them(server, client, model):
    judge(client, session("s"))
    client.request("PUT", "/v1/rubrics/coverage")
    client.request("PUT", "/v1/rubrics/tone", {"question": "Is it polite?", "failed": "It insults the user."})
    assert list(client.get(Rubrics, "/v1/rubrics").custom) == ["coverage", "tone"]
    assert not server.client("another").get(Rubrics, "/v1/rubrics").custom
    rescore(client)
    assert len(model.requests) == 4
    assert "It insults the user." in model.requests[-1].instructions
    assert client.session("s").scores["tone"].mean == client.session("s").scores["coverage"].mean == 1
    client.request("DELETE", "/v1/rubrics/coverage")
    client.request("DELETE", "/v1/rubrics/tone")
    rescore(client)
    assert len(model.requests) == 4
    assert "tone" not in client.session("s").scores
    for name, body in (("tool_calling", {"question": "?"}), ("unheard_of", None), ("Bad Name", {"question": "?"})):
        with pytest.raises(InvalidInput):
            client.request("PUT", f"/v1/rubrics/{name}", body)


def test_annotations_and_logged_values_survive_a_rescore_and_stay_out_of_other_means(server, client, model, project):
    judge(client, session("s", lookup(1, scores={"tool_calling": 0.6}), lookup("WRONG")))
    client.annotate("s", verdict="good", reason="It was what I wanted.")
    assert "Rescored 1 sessions" in run_steplens("rescore", "s", "--url", server.url, "--project", project).stdout
    rollup = client.session("s")
    assert (rollup.verdict, rollup.source, rollup.reason) == ("good", "user", "It was what I wanted.")
    assert [step.scores["tool_calling"].source for step in client.interactions(session_id="s")] == ["user", "judge"]
    means = [client.stats(source=source, group_by="all")[0].scores["tool_calling"] for source in ("user", "judge")]
    assert [(mean.mean, mean.scored) for mean in means] == [(0.6, 1), (0.5, 2)]
    assert len(model.requests) == 3
