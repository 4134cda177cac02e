"""Deletions that stop at a chosen step, on a store that this process can look into."""

import time

import pytest

from steplens.ingest.intake import check_session, session_record
from steplens.pipeline.derive import derive
from steplens.pipeline.erasure.eraser import Eraser
from steplens.pipeline.lease import Lease
from steplens.pipeline.scheduler import Scheduler
from steplens.schemas.errors import Unavailable
from steplens.schemas.filters import SessionQuery
from steplens.schemas.records import Record
from steplens.settings import Settings
from steplens.storage.store import Store
from tests.support.agent import until
from tests.support.judging import lookup, session
from tests.support.server import new_database


class InThisProcess:
    def submit(self, job):
        return lambda: [derive(job)]

    def forget(self):
        pass

    close = forget


@pytest.fixture(scope="module")
def store(clickhouse_url):
    opened = Store(Settings(clickhouse_url=clickhouse_url, clickhouse_database=new_database()))
    yield opened
    opened.close()


@pytest.fixture(scope="module")
def scheduler(store):
    running = Scheduler(store, InThisProcess(), Lease("scheduler", None, 0))
    running.start()
    yield running
    running.stop()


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
    (successor := Eraser(store, scheduler)).start()
    until(lambda: not holding(store, f"secret-{project}"))
    successor.stop()
    assert listed(store, project) == {"kept"}


def test_records_that_make_no_session_expire_by_their_arrival(store, scheduler, project):
    store.writer.submit([Record(project, "logs", f"stray-{project}", b"")]).result()
    log(store, project, session("ongoing", lookup(1), started_at="2100-01-01T00:00:00Z"))
    eraser = Eraser(store, scheduler)
    eraser._expire(project, time.time_ns() - 3600 * 10**9)
    assert holding(store, f"stray-{project}") == {"records"}
    eraser._expire(project, time.time_ns())
    eraser.start()
    until(lambda: not holding(store, f"stray-{project}"))
    eraser.stop()
    assert listed(store, project) == {"ongoing"} and store.records_of(project, "ongoing")
