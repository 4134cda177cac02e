"""Each object with claims of its own stands for a process."""

import threading
import time
from contextlib import ExitStack, closing

import pytest

from steplens.ingest.intake import session_record
from steplens.pipeline.lease import Superseded, lease_on
from steplens.pipeline.scheduler import Scheduler
from steplens.schemas.errors import Unavailable
from steplens.schemas.logged import LoggedSession
from steplens.settings import Settings
from steplens.storage.rows import Placement, Rows
from steplens.storage.store import Store
from tests.support.redis_server import RedisServer
from tests.support.telemetry import good_session
from tests.support.waiting import until


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path) as running:
        yield running


@pytest.fixture(params=["clickhouse", "redis"])
def settings(request, installation):
    redis_url = request.getfixturevalue("redis").url if request.param == "redis" else None
    return Settings(**installation, redis_url=redis_url, lease_seconds=3)


@pytest.fixture
def store(settings):
    with closing(Store(settings)) as opened:
        yield opened


@pytest.fixture
def started(store):
    with ExitStack() as running:

        def start(work):
            work.start()
            running.callback(work.stop)
            return work

        yield start


def test_one_holds_the_lease_at_a_time_and_each_gets_it_when_the_last_stops(store, settings, started):
    leases = [started(lease_on("job", store.database, settings)) for _ in range(3)]
    while leases:
        [holder] = until(lambda: [lease for lease in leases if lease.is_held])
        holder.stop()
        leases.remove(holder)


@pytest.mark.parametrize("settings", ["redis"], indirect=True)
def test_a_flushed_redis_never_makes_two_holders(store, settings, started, redis):
    first = started(lease_on("job", store.database, settings))
    until(lambda: first.is_held)
    term, second = first.term, started(lease_on("job", store.database, settings))
    redis.client.flushall()
    while first.is_held:
        # In this order, a pause between the two looks cannot make one holder after another seem two at once.
        assert not (second.is_held and first.is_held)
        time.sleep(0.01)
    until(lambda: first.is_held or second.is_held)
    with pytest.raises(Superseded), first.within(term):
        pass


@pytest.mark.parametrize("settings", ["redis"], indirect=True)
def test_an_action_that_outlived_its_lease_is_told(store, settings, started, redis):
    lease = started(lease_on("job", store.database, settings))
    with pytest.raises(Unavailable, match="kept paused"), lease.seized():
        redis.client.flushall()
        until(lambda: not lease.is_held)


class HeldWorkers:
    """They hand in a row for each job, once they are let go."""

    def __init__(self):
        self.has_job, self.let_go, self.forgot = threading.Event(), threading.Event(), threading.Event()

    def submit(self, job):
        self.has_job.set()
        return lambda: self.let_go.wait() and [Rows(job.derived_at, [Placement("p", "s", "", 0, "offline", 0)])]

    def forget(self):
        self.forgot.set()

    def close(self):
        self.let_go.set()


@pytest.mark.parametrize("by_another", [False, True])
def test_what_was_read_before_an_exclusive_action_is_never_written(store, settings, started, by_another):
    workers = HeldWorkers()
    scheduler = started(Scheduler(store, workers, lease_on("scheduler", store.database, settings)))
    store.writer.submit([session_record(LoggedSession(**good_session("s")), "p")]).result()
    assert workers.has_job.wait(60)
    if by_another:
        scheduler = started(Scheduler(store, HeldWorkers(), lease_on("scheduler", store.database, settings)))
    workers.forgot.clear()

    scheduler.exclusively(lambda: store.database.delete("records", "project = {name:String}", {"name": "p"}))
    workers.let_go.set()
    assert workers.forgot.wait(60)
    assert [store.database.query(f"SELECT count() FROM {table}")[0][0] for table in ("records", "placements")] == [0, 0]
