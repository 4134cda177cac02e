"""Two servers and their workers, on one ClickHouse and a real Redis."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest

from tests.support.operations import metrics_of
from tests.support.plugins import install_evaluator
from tests.support.redis_server import RedisServer, worker
from tests.support.server import Server, new_database
from tests.support.telemetry import good_session, reply, send, span, tool
from tests.support.waiting import until

PLUGIN = """
import os, pathlib, time
from steplens.evaluators.registry import Evaluator
from steplens.schemas.scores import Score

def score(session):
    if session.session_id == "kills":
        os._exit(1)
    if gate := session.metadata.get("gate"):
        pathlib.Path(gate, f"worker-{os.getppid()}").touch()
        while not pathlib.Path(gate, "open").exists():
            time.sleep(0.05)
    return [Score(1.0)]

evaluator = Evaluator("gated", "generation", 1, score)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory, clickhouse_url):
    folder = tmp_path_factory.mktemp("site")
    install_evaluator(folder, "gated", PLUGIN)
    with ExitStack() as running:
        redis = running.enter_context(RedisServer(folder))
        shared = {"clickhouse_url": clickhouse_url, "clickhouse_database": new_database(), "redis_url": redis.url}
        servers = [Server(folder / name, **shared) for name in "ab"]
        with ThreadPoolExecutor() as threads:  # so that both migrate at once
            list(threads.map(running.enter_context, servers))
        yield SimpleNamespace(
            redis=redis, servers=servers, workers=servers[0].environment | {"PYTHONPATH": str(folder)}
        )


@pytest.fixture
def clients(site, project):
    with site.servers[0].client(project) as first, site.servers[1].client(project) as second:
        yield first, second


def worker_at(gate):
    return int(until(lambda: list(gate.glob("worker-*")))[0].name.removeprefix("worker-"))


def assert_all_good(client, session_ids):
    client.wait_until_scored()
    found = sorted((each.session_id, each.verdict, each.diagnoses) for each in client.sessions())
    assert found == [(session_id, "good", []) for session_id in sorted(session_ids)]


def scheduling(site):
    return [server for server in site.servers if metrics_of(server)["steplens_scheduling"]]


def test_no_worker_for_a_while_and_then_one_killed_midway_blames_no_session(site, clients, tmp_path):
    names = [f"s{number}" for number in range(20)]
    for place, name in enumerate(names):
        clients[place % 2].log([good_session(name, metadata={"gate": str(tmp_path)} if place == 0 else {})])
    until(lambda: any("sent again" in server.log.read_text() for server in site.servers))
    waiting = metrics_of(site.servers[1])
    assert (waiting["steplens_backlog_records"], waiting["steplens_backlog_age_seconds"] > 1) == (20, True)

    with worker(site.workers) as first, worker(site.workers) as second:
        victim = psutil.Process(worker_at(tmp_path))
        for process in [*victim.children(), victim]:
            process.kill()
        (tmp_path / "open").touch()
        assert_all_good(clients[1], names)
        survivor = second if victim.pid == first.pid else first
        survivor.terminate()
        assert survivor.wait(60) == 0
    assert {"gated"} < next(clients[0].interactions(type="generation")).scores.keys()
    assert metrics_of(site.servers[0])["steplens_backlog_records"] == 0


@pytest.fixture(scope="class")
def one_worker(site):
    with worker(site.workers):
        yield


@pytest.mark.usefixtures("one_worker")
class TestWithAWorker:
    def test_spans_sent_to_both_servers_make_one_session(self, clients):
        send(clients[0], span(1, 2, 1, tool()), span(1, 3, 1, reply()))
        clients[1].wait_until_scored()
        send(clients[1], span(1, 1, 0, {"session.id": "joined"}, end=9))
        clients[0].wait_until_scored()
        assert [(each.session_id, each.span_count) for each in clients[0].sessions()] == [("joined", 3)]

    @pytest.mark.parametrize("loss", ["flush", "restart"])
    def test_losing_the_broker_loses_nothing(self, site, clients, tmp_path, loss):
        clients[0].log([good_session("running", metadata={"gate": str(tmp_path)})])
        worker_at(tmp_path)
        clients[1].log([good_session("queued")])
        if loss == "flush":
            site.redis.client.flushall()
        else:
            site.redis.stop()
        clients[0].log([good_session("meanwhile")])
        if loss == "restart":
            site.redis.start()
        (tmp_path / "open").touch()
        assert_all_good(clients[1], ["running", "queued", "meanwhile"])

    def test_a_session_that_kills_its_process_blocks_no_other(self, clients):
        clients[0].log(map(good_session, ["kills", "after"]))
        clients[1].wait_until_scored()
        codes = {each.session_id: [found.code for found in each.diagnoses] for each in clients[1].sessions()}
        assert codes == {"kills": ["scoring_failed"], "after": []}

    def test_one_server_schedules_and_the_other_takes_over(self, site, project):
        [leader] = until(lambda: scheduling(site))
        [other] = (server for server in site.servers if server is not leader)
        leader.kill()
        with other.client(project) as client:
            client.log([good_session("s")])
            assert_all_good(client, ["s"])
