import psutil

from tests.support.server import Server
from tests.support.telemetry import good_session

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
    (tmp_path / "fragile.py").write_text(PLUGIN)
    (distribution := tmp_path / "fragile-1.dist-info").mkdir()
    (distribution / "METADATA").write_text("Name: fragile\nVersion: 1\n")
    (distribution / "entry_points.txt").write_text("[steplens.evaluators]\nfragile = fragile:evaluator\n")
    with Server(tmp_path, environment={"PYTHONPATH": str(tmp_path)}) as server, server.client() as client:
        client.log(map(good_session, ["before", "kills", "raises", "after"]))
        client.wait_until_scored()
        verdicts = {each.session_id: each.verdict for each in client.sessions()}
        assert verdicts == {"before": "good", "kills": "unknown", "raises": "good", "after": "good"}
        assert [each.code for each in client.session("kills").diagnoses] == ["scoring_failed"]
        assert next(client.interactions(session_id="raises", type="generation")).scores["fragile"].state == "error"


def test_scoring_processes_end_with_a_killed_server(tmp_path):
    with Server(tmp_path) as server, server.client() as client:
        client.log([good_session("s")])
        client.wait_until_scored()
        children = psutil.Process(server.process.pid).children()
        server.kill()
    _, alive = psutil.wait_procs(children, timeout=30)
    assert children
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
