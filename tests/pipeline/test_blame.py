"""Real workers on a real Redis, started again whenever they die, as a container would be."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psutil
import pytest

from steplens.ingest.intake import check_session, session_record
from steplens.pipeline import blame
from steplens.pipeline.derive import Job
from steplens.pipeline.pool import ProcessPool
from steplens.pipeline.remote.connection import Connection
from steplens.pipeline.remote.workers import RemoteWorkers
from steplens.schemas.errors import Unavailable
from steplens.schemas.jsontext import loads
from steplens.settings import Settings
from tests.support.plugins import install_evaluator
from tests.support.redis_server import RedisServer, worker
from tests.support.server import environment_with
from tests.support.telemetry import good_session
from tests.support.waiting import until

PLUGIN = """
import os, pathlib, signal, time
from steplens.evaluators.registry import Evaluator
from steplens.schemas.scores import Score

here = pathlib.Path(__file__).parent

def score(session):
    if (here / "no-process-can-score").exists():
        os._exit(1)
    if session.session_id == "fatal" or (here / "no-worker-can-score").exists():
        is_first = not (here / "has-frozen-one").exists()
        (here / "has-frozen-one").touch()
        os.kill(os.getppid(), signal.SIGSTOP if is_first else signal.SIGKILL)
        os._exit(1)
    while session.session_id == "slow" and not (here / "go-on").exists():
        (here / f"worker-{os.getppid()}").touch()
        time.sleep(0.05)
    return [Score(1.0)]

evaluator = Evaluator("fragile", "generation", 1, score)
"""


@pytest.fixture
def plugin(tmp_path):
    install_evaluator(tmp_path, "fragile", PLUGIN)
    return tmp_path


@pytest.fixture
def remote(plugin):
    """Gives a context that waits for the outcomes of jobs, and one that runs a worker."""
    with RedisServer(plugin) as redis:
        environment = environment_with(redis_url=redis.url, lease_seconds=1, scoring_processes=1)
        environment["PYTHONPATH"] = str(plugin)
        workers = RemoteWorkers(Connection(Settings(redis_url=redis.url, lease_seconds=1)))

        @contextmanager
        def waiting(*jobs):
            with ThreadPoolExecutor(1) as thread, closing(workers):
                yield thread.submit(outcomes, workers, *jobs)

        yield waiting, lambda: worker(environment)


def job(*names):
    return Job([[session_record(check_session(good_session(name)))] for name in names], {}, 1)


def outcomes(workers, *jobs):
    results = [rows for pending in list(map(workers.submit, jobs)) for rows in pending()]
    sessions = [loads(bytes(line)) for rows in results for line in rows.sessions.splitlines()]
    return sorted((each["session_id"], each["verdict"], each["diagnoses"]) for each in sessions)


def is_down(process):
    return process.poll() is not None or process.status() == psutil.STATUS_STOPPED


def test_a_session_that_freezes_or_kills_whole_workers_blocks_no_other(remote):
    waiting, a_worker = remote
    with waiting(job("before", "fatal"), job("after")) as result:
        while not result.done():
            with a_worker() as process:
                until(lambda: result.done() or is_down(process))
    assert result.result() == [("after", "good", []), ("before", "good", []), ("fatal", "unknown", ["scoring_failed"])]


def test_workers_that_are_killed_or_stopped_again_and_again_get_no_session_blamed(remote, plugin):
    waiting, a_worker = remote
    with waiting(job("slow")) as result:
        for end in ("kill", "kill", "kill", "kill", "terminate"):
            with a_worker() as process:
                until((plugin / f"worker-{process.pid}").exists)
                getattr(process, end)()
                process.wait()
        (plugin / "go-on").touch()
        with a_worker():
            assert result.result(90) == [("slow", "good", [])]


def test_workers_that_die_of_any_session_get_none_blamed(remote, plugin):
    waiting, a_worker = remote
    (plugin / "no-worker-can-score").touch()
    with waiting(job("good")) as result:
        for _ in range(5):
            with a_worker() as process:
                until(lambda: result.done() or is_down(process))
        (plugin / "no-worker-can-score").unlink()
        with a_worker():
            assert result.result(90) == [("good", "good", [])]


def test_processes_that_die_of_any_session_get_none_blamed(plugin, monkeypatch):
    monkeypatch.syspath_prepend(plugin)
    monkeypatch.setattr("logging.root.handlers", [])  # pytest's cannot be handed to another process
    (plugin / "no-process-can-score").touch()
    with closing(ProcessPool(1)) as pool, pytest.raises(Unavailable, match="not even a sample session"):
        outcomes(pool, job("good"))


def test_a_job_that_was_lost_beside_another_is_not_isolated():
    class LosingTheFirst:
        started = 0

        def start(self, job):
            self.started += 1
            return self.lost if self.started == 1 else list

        def lost(self):
            raise blame.Lost("its process died")

        def isolate(self):
            pytest.fail("it would lose the jobs that were started since")

    assert blame.submit(LosingTheFirst(), job("bystander"))() == []
