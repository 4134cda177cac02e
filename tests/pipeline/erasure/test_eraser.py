"""Deletions that stop at a chosen step, on a store that this process can look into."""

import threading
import time
from contextlib import closing

import pytest

from steplens.ingest.intake import check_session, session_record
from steplens.pipeline.derive import derive
from steplens.pipeline.erasure.eraser import Eraser
from steplens.pipeline.lease import Lease, lease_on
from steplens.pipeline.loop import running
from steplens.pipeline.scheduler import Scheduler
from steplens.schemas.deletions import Retention
from steplens.schemas.errors import Unavailable
from steplens.schemas.filters import InteractionQuery, SessionQuery
from steplens.schemas.records import Record
from steplens.settings import Settings
from steplens.storage.store import Store
from tests.support.judging import lookup, session
from tests.support.redis_server import RedisServer
from tests.support.server import new_database
from tests.support.waiting import until


class InThisProcess:
    def submit(self, job):
        return lambda: [derive(job)]

    def forget(self):
        pass

    close = forget


@pytest.fixture(scope="module")
def store(clickhouse_url):
    with closing(Store(Settings(clickhouse_url=clickhouse_url, clickhouse_database=new_database()))) as opened:
        yield opened


@pytest.fixture(scope="module")
def scheduler(store):
    with running(scheduler := Scheduler(store, InThisProcess(), Lease("scheduler", None, 0))):
        yield scheduler


def log(store, project, *sessions):
    store.writer.submit([session_record(check_session(each), project) for each in sessions]).result()
    until(lambda: not store.records.pending())


def holding(store, text):
    tables = store.database.tables()
    found = "SELECT 1 FROM {} WHERE position(formatRow('TabSeparated', *), '{}') LIMIT 1"
    return {table for table in tables if store.database.query(found.format(table, text))}


def listed(store, project):
    return {each.session_id for each in store.listing.sessions(SessionQuery(project=project)).items}


@pytest.mark.parametrize("failing", ["records", "links", "case_results"])
def test_another_process_finishes_what_was_cut_short(store, scheduler, project, monkeypatch, failing):
    log(store, project, session(f"secret-{project}", lookup(1, f"secret-{project}")), session("kept"))
    assert holding(store, f"secret-{project}") == {"records", "placements", "sessions", "interactions"}
    delete = store.database.delete

    def fail_once(table, *arguments):
        if table == failing:
            monkeypatch.undo()
            raise Unavailable("storage is unavailable")
        delete(table, *arguments)

    monkeypatch.setattr(store.database, "delete", fail_once)
    with pytest.raises(Unavailable):
        Eraser(store, scheduler).delete_sessions(project, [f"secret-{project}"], None)
    store.writer.submit([Record(project, "refresh", "kept", b"")]).result()
    with running(Eraser(store, scheduler)):
        until(lambda: not holding(store, f"secret-{project}"))
    assert listed(store, project) == {"kept"}


@pytest.mark.parametrize("stalling_at", ["placements", "interactions"])
def test_a_write_that_lands_after_a_takeover_brings_nothing_back(tmp_path, installation, monkeypatch, stalling_at):
    stalled, going_on = threading.Event(), threading.Event()

    def stalling(insert):
        def insert_late(table, *arguments):
            if table == stalling_at:
                stalled.set()
                going_on.wait(60)
                going_on.set()
            insert(table, *arguments)

        return insert_late

    with RedisServer(tmp_path) as redis:
        settings = Settings(**installation, redis_url=redis.url, lease_seconds=3)
        with closing(Store(settings)) as own, closing(Store(settings)) as store:
            first, second = (
                Scheduler(each, InThisProcess(), lease_on("scheduler", each.database, settings))
                for each in (own, store)
            )
            # Its whole process stalls, so the lease is not renewed either.
            tick = first.lease._tick
            monkeypatch.setattr(
                first.lease, "_tick", lambda claims: stalled.is_set() > going_on.is_set() or tick(claims)
            )
            for name in ("insert", "insert_json"):
                monkeypatch.setattr(own.database, name, stalling(getattr(own.database, name)))
            sessions = [session("private", lookup(1, "private")), session("kept", lookup(1, "private"), version="1")]
            sessions.append(session("kept", lookup(1, "plain"), version="2"))
            store.writer.submit([session_record(check_session(each), "p") for each in sessions]).result()
            eraser = Eraser(store, second)
            with running(first), running(Eraser(own, first)):
                assert stalled.wait(60)
                with running(second), running(eraser):
                    eraser.delete_sessions("p", ["private"], None)
                    eraser.delete_sessions("p", ["kept"], "1")
                    until(lambda: {each.state for each in eraser.deletions("p")} == {"done"})
                    assert not holding(store, "private")
                    going_on.set()
                    until(lambda: first.derived_records)
                    until(lambda: not holding(store, "private") and not store.records.pending())
                    left = store.listing.interactions(InteractionQuery(project="p", type="tool_use")).items
                    assert [(each.session_id, each.version, each.tool_response) for each in left] == [
                        ("kept", "2", "plain")
                    ]
                    assert listed(store, "p") == {"kept"}


def test_retention_that_another_server_sets_is_not_left_for_the_next_hour(store, scheduler, project):
    log(store, project, session("old", lookup(1), started_at="2020-01-01T00:00:00Z", ended_at="2020-01-01T00:00:01Z"))
    on_duty = Eraser(store, scheduler)
    on_duty._turn()
    assert listed(store, project) == {"old"}
    Eraser(store, scheduler).set_retention(project, Retention(days=1))
    on_duty._turn()
    assert listed(store, project) == set()


def test_records_that_make_no_session_expire_by_their_arrival(store, scheduler, project):
    store.writer.submit([Record(project, "logs", f"stray-{project}", b"")]).result()
    log(store, project, session("ongoing", lookup(1), started_at="2100-01-01T00:00:00Z"))
    eraser = Eraser(store, scheduler)
    eraser._expire(project, time.time_ns() - 3600 * 10**9)
    assert holding(store, f"stray-{project}") == {"records"}
    eraser._expire(project, time.time_ns())
    with running(eraser):
        until(lambda: not holding(store, f"stray-{project}"))
    assert listed(store, project) == {"ongoing"} and store.records_of(project, "ongoing")
