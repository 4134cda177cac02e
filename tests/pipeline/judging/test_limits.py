"""What the judge leaves alone, and what survives a restart."""

import json
import threading

from typer.testing import CliRunner

from steplens.cli.main import app
from steplens.schemas.judge import JudgeStatus, Standing
from steplens.storage.links import node_of
from tests.support.agent import Agent, echo_cases, finished, make_set, start
from tests.support.judging import blaming, lookup, reply, session
from tests.support.model import Model
from tests.support.server import Server
from tests.support.waiting import until


def cause(client, session_id):
    return client.get(Standing, "/v1/judge/standing", session_id=session_id).cause


def shown(client, session_id):
    """The state and reason, which have to be the same wherever they are read."""
    steps = list(client.interactions(session_id=session_id, source="judge"))
    [(state, reason)] = {(score.state, score.reason) for step in steps for score in step.scores.values()}
    rollup = client.session(session_id, source="judge")
    assert (rollup.reason, rollup.verdict, rollup.score) == (reason, "unknown", None)
    assert {(step.verdict, step.score) for step in steps} == {("unknown", None)}
    return state, reason


def rescore(server, *arguments):
    return CliRunner().invoke(app, ["rescore", "--url", server.url, *arguments])


def test_with_no_judge_that_is_the_reason_and_a_rescore_is_offline(server, client, project):
    client.log([session("s")])
    client.wait_until_scored()
    state, reason = shown(client, "s")
    assert (state, cause(client, "s")) == ("not_applicable", "no_judge")
    assert "STEPLENS_JUDGE_MODEL" in reason
    revision = client.session("s").revision
    assert "no judge is configured" in rescore(server, "--project", project).stdout
    assert client.session("s").revision > revision
    assert rescore(server, "missing", "--project", project).exit_code == 2


def test_each_unjudged_session_says_why_and_owed_work_survives_a_crash(tmp_path):
    names = [f"s{number}" for number in range(40)]
    chosen = [name for name in names if node_of(name) < 2**63]
    unsampled = next(name for name in names if name not in chosen)
    owed, filtered, certain = chosen[:3]
    unsure = [{"type": "tool_use", "input": "Is it in stock?", "output": "I will look."}]
    wrong = [lookup(1, "Error: no such tool", error=True), reply("I checked, and it is in stock.")]
    with Model() as model:
        settings = model.server_settings(
            quiet_seconds=3600, sample_rate=0.5, filter="environment=live", only_uncertain=True, uncertain_margin=0.01
        )
        with Server(tmp_path, **settings) as server:
            client = server.client()
            client.log(
                [
                    session(owed, *unsure, environment="live"),
                    session(unsampled, *unsure, environment="live"),
                    session(filtered, *unsure, environment="test"),
                    session(certain, *wrong, environment="live"),
                ]
            )
            client.wait_until_scored()
            until(lambda: client.get(JudgeStatus, "/v1/judge").owed == 1)
            for name, expected, words in (
                (owed, ("waiting", "still_open"), "3600 seconds"),
                (unsampled, ("sampled_out", "sampled_out"), "SAMPLE_RATE"),
                (filtered, ("sampled_out", "filtered_out"), "FILTER"),
                (certain, ("sampled_out", "offline_certain"), "certain"),
            ):
                state, reason = shown(client, name)
                assert ((state, cause(client, name)), words in reason) == (expected, True)
            assert {tuple(rollup.sources) for rollup in client.sessions(source="judge")} == {("offline",)}
            assert len(list(client.interactions(source="judge"))) == 5
            assert not model.requests

            server.kill()
            released = threading.Event()
            model.respond = lambda request: released.wait() and blaming("WRONG")(request)
            server.start(judge_quiet_seconds=0)
            until(lambda: model.requests)
            client.log([session("meanwhile")])
            assert client.wait_until_scored().sessions == 5
            assert cause(client, owed) == "queued"

            server.kill()
            released.set()
            server.start()
            until(lambda: cause(client, owed) == "judged")
            assert client.get(JudgeStatus, "/v1/judge").spent.calls == len(model.requests) == 3
            assert rescore(server, unsampled).exit_code == 0
            assert (cause(client, unsampled), cause(client, filtered)) == ("judged", "filtered_out")


def test_the_sessions_of_an_evaluation_run_are_judged_only_when_asked_for(tmp_path):
    with Model() as model, Agent() as agent, Server(tmp_path, **model.server_settings()) as server:
        client = server.client()
        report = finished(client, start(client, make_set(client, agent.url, echo_cases(2))))
        left, asked = (result["session_id"] for result in report["results"])
        client.log([session("logged", reply(), environment="evaluation")])
        client.wait_until_scored()
        until(lambda: cause(client, "logged") == "judged")
        assert "STEPLENS_JUDGE_EVALUATION_RUNS" in shown(client, left)[1]
        assert len(model.requests) == 2 + 2  # the scorer for each case; the logged session and its reply
        assert rescore(server, asked).exit_code == 0
        assert (cause(client, asked), cause(client, left)) == ("judged", "filtered_out")
        server.stop()
        server.start(judge_evaluation_runs=True)
        assert rescore(server).exit_code == 0
        assert cause(client, left) == "judged"


def test_a_dry_run_calls_nothing_and_a_budget_holds_across_restarts(tmp_path):
    with Model() as model, Server(tmp_path) as server:
        client = server.client()
        client.log([session(f"s{number}", reply(f"There are {number}.")) for number in range(20)])
        server.stop()
        settings = model.server_settings(budget_calls=10, budget_period="total", input_price=1, output_price=5)
        server.start(**settings)
        client.wait_until_scored()
        estimate = json.loads(rescore(server, "--dry-run", "--json").stdout)
        assert (estimate["sessions"], estimate["needed"]["calls"], len(model.requests)) == (20, 40, 0)
        assert cause(client, "s0") == "not_asked"

        stopped = rescore(server)
        assert (stopped.exit_code, "STEPLENS_JUDGE_BUDGET_CALLS" in stopped.stderr) == (2, True)
        server.kill()
        server.start()
        until(lambda: client.get(JudgeStatus, "/v1/judge").obstacle)
        assert len(model.requests) == 10
        client.wait_until_scored()
        states = [step.scores["instruction_following"].state for step in client.interactions(source="judge")]
        assert set(states) == {"scored", "over_budget"}
        assert "30 calls" in rescore(server, "--dry-run").stdout

        server.stop()
        server.start(judge_budget_calls=1000)
        assert rescore(server).exit_code == 0
        assert len(model.requests) == len({request.content for request in model.requests}) == 40
        assert {rollup.source for rollup in client.sessions()} == {"judge"}
        sent = sum(len(request.instructions + request.content) for request in model.requests)
        assert sent / 5 < estimate["needed"]["input_tokens"] < sent / 3
        assert estimate["needed"]["cost"] > estimate["needed"]["input_tokens"] / 1e6
