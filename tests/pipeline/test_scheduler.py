import psutil

from tests.support.plugins import install_evaluator
from tests.support.server import Server
from tests.support.telemetry import good_session
from tests.support.waiting import until

PLUGIN = """
import os
from steplens.evaluators.registry import Evaluator
from steplens.schemas.scores import Score

def score(session):
    if session.session_id == "kills":
        os._exit(1)
    if session.session_id == "raises":
        raise KeyError("oops")
    return [Score(1.0)]

evaluator = Evaluator("fragile", "generation", 1, score)
"""


def test_a_session_that_crashes_an_evaluator_blocks_no_other(tmp_path):
    install_evaluator(tmp_path, "fragile", PLUGIN)
    with Server(tmp_path, environment={"PYTHONPATH": str(tmp_path)}) as server, server.client() as client:
        client.log(map(good_session, ["before", "kills", "raises", "after"]))
        client.wait_until_scored()
        verdicts = {each.session_id: each.verdict for each in client.sessions()}
        assert verdicts == {"before": "good", "kills": "unknown", "raises": "good", "after": "good"}
        assert [each.code for each in client.session("kills").diagnoses] == ["scoring_failed"]
        assert next(client.interactions(session_id="raises", type="generation")).scores["fragile"].state == "error"


def has_ended(process):
    """In a container, nothing may be there to reap an orphan."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_scoring_processes_end_with_a_killed_server(tmp_path):
    with Server(tmp_path) as server, server.client() as client:
        client.log([good_session("s")])
        client.wait_until_scored()
        children = psutil.Process(server.process.pid).children()
        server.kill()
    assert children
    until(lambda: all(map(has_ended, children)))
