"""The store on a ClickHouse server."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import date

import httpx
import pytest

from steplens.schemas.errors import SteplensError
from steplens.schemas.judge import Spending
from steplens.schemas.records import Record
from steplens.settings import Settings
from steplens.storage.judge_calls import StoredLedger
from steplens.storage.store import Store
from tests.support.loopback import Loopback, QuietHandler


@pytest.fixture
def store(installation):
    with closing(Store(Settings(**installation))) as opened:
        yield opened


@contextmanager
def dropping_an_answer(url):
    """A proxy that passes on the first insert of records, and hangs up in place of answering it."""
    inserts = []

    class Handler(QuietHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers.get("Transfer-Encoding"):
                while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
                    body += chunk
            passed = {name: value for name, value in self.headers.items() if name.startswith(("Content-", "X-"))}
            answer = httpx.post(url + self.path, content=body, headers=passed, trust_env=False, timeout=60)
            if b"a marker" in body:
                inserts.append(answer.status_code)
                if len(inserts) == 1:
                    return
            self.send_response(answer.status_code)
            self.send_header("Content-Length", len(answer.content))
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST

    with Loopback(Handler) as proxy:
        yield f"{proxy.url}?compress=false", inserts


def test_an_insert_that_the_client_sends_again_is_stored_once(installation):
    with (
        dropping_an_answer(installation["clickhouse_url"]) as (url, inserts),
        closing(Store(Settings(**installation | {"clickhouse_url": url}))) as store,
    ):
        store.writer.submit([Record("p", "session", "s", b"a marker")]).result()
        assert (inserts, store.records.backlog().records) == ([200, 200], 1)


def test_two_inserts_with_equal_rows_both_count(store):
    ledger, day = StoredLedger(store.database), date(2026, 1, 1)
    for _ in range(2):
        ledger.add(day, Spending(calls=1))
    assert ledger.since(day).calls == 2


def test_writers_that_migrate_at_once_and_write_at_one_instant_share_no_revision(installation, monkeypatch):
    with ThreadPoolExecutor() as threads:
        stores = list(threads.map(Store, [Settings(**installation)] * 4))
    now = time.time_ns()
    monkeypatch.setattr("steplens.storage.clock.Clock.take", lambda *_: now)
    for store in stores:
        store.records.append([Record("p", "refresh", "s", b"")] * 50)
    assert stores[0].database.query("SELECT uniqExact(revision), uniqExact(batch) FROM records") == [(200, 4)]
    for store in stores:
        store.close()


def test_delete_removes_only_the_matching_rows(store):
    store.records.append([Record(project, "refresh", "s", b"") for project in ("it's", "kept")])
    store.database.delete("records", "project = {name:String}", {"name": "it's"})
    assert store.database.query("SELECT project FROM records") == [("kept",)]
    assert {"records", "sessions", "documents"} < set(store.database.tables())


def test_a_database_from_a_newer_version_is_refused(store, installation):
    store.database.insert("migrations", {"number": "UInt32"}, [(9999,)])
    with pytest.raises(SteplensError, match="newer steplens"):
        Store(Settings(**installation))
