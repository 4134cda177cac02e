"""Faults that users of other products on ClickHouse have met."""

import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from clickhouse_connect.driver.httpclient import HttpClient

from steplens.ingest.intake import session_record
from steplens.pipeline.derive import Job, derive
from steplens.schemas.errors import NotFound
from steplens.schemas.filters import SessionQuery
from steplens.schemas.logged import LoggedSession
from steplens.settings import Settings
from steplens.storage.links import node_of
from steplens.storage.rows import Rows
from steplens.storage.store import Store
from tests.support.server import Server
from tests.support.telemetry import bad_session, good_session, reply, send, span, tool


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("embedded"), clickhouse_url="") as running:
        yield running


def test_an_idle_store_keeps_no_logs_and_does_not_grow(embedded):
    def files():
        return {path for path in embedded.data.rglob("*") if path.suffix in (".bin", ".log")}

    before = files()
    time.sleep(10)  # ClickHouse's own logs would be flushed every 7.5 seconds
    assert files() <= before
    assert not list(embedded.data.rglob("*_log*"))


def peak_bytes(process):
    status = dict(line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024


@pytest.mark.skipif(sys.platform != "linux", reason="it reads peak memory from /proc")
def test_a_session_of_10_000_spans_is_paged_in_bounded_memory_while_ingestion_goes_on(embedded, project):
    def step(number):
        text = f"Row {number} of the forecast says snow. " * 25
        return span(1, number, 1, tool(arguments={"row": number}, result=text) if number % 2 else reply(answer=text))

    with embedded.client(project) as client:
        send(client, span(1, 1, 0, {"session.id": "long"}, end=10_001), *map(step, range(2, 10_001)))
        client.log([good_session("meanwhile")])
        assert client.wait_until_scored().sessions == 2
        rollup = client.http.get("/v1/sessions/long")
        assert (rollup.json()["span_count"], len(rollup.content) < 20_000) == (10_000, True)
        for path in ("/v1/interactions", "/v1/spans"):
            page = client.http.get(path, params={"session_id": "long", "limit": 100})
            assert (len(page.json()["items"]), len(page.content) < 2**19) == (100, True)
            assert page.json()["next_cursor"]
    server = psutil.Process(embedded.process.pid)
    peaks = [peak_bytes(process) for process in [server, *server.children()]]
    print(f"peak memory in MB: {[peak >> 20 for peak in peaks]}")
    assert max(peaks) < 2**30
    assert sum(peaks) < 1.5 * 2**30


def derived(session, at):
    return derive(Job([[session_record(LoggedSession(**session), "p")]], {}, at))


def copies(rows, numbers):
    """Of one session's rollup, each a second later than the last."""
    [place], made = rows.placements, Rows(rows.derived_at)
    for number in numbers:
        copy = place._replace(session_id=f"s{number}", recency=place.recency - number * 10**9, size=0)
        made.placements.append(copy)
        line = rows.sessions.replace(b"original", copy.session_id.encode())
        made.sessions += line.replace(b'"recency":%d' % place.recency, b'"recency":%d' % copy.recency)
    return made


def test_one_session_among_unmerged_parts_is_read_by_key_and_never_stale(installation, monkeypatch):
    started = {"started_at": "2026-01-01T00:00:00Z"}
    good, bad = derived(good_session("original", **started), 1), derived(bad_session("original", **started), 2)
    with closing(Store(Settings(**installation))) as store:
        for table in ("sessions", "placements"):
            store.database.command(f"SYSTEM STOP MERGES {table}")
        for start in range(0, 40_000, 4000):
            store.derived.replace([], [copies(good, range(start, start + 4000))], 1)
        store.derived.replace({("p", node_of("s7"))}, [copies(bad, [7])], 2)
        store.derived.replace({("p", node_of("s8"))}, [], 2)

        results, query = [], HttpClient.query
        monkeypatch.setattr(HttpClient, "query", lambda *a, **k: results.append(query(*a, **k)) or results[-1])
        assert store.listing.session("s7", "p").verdict == "bad"
        assert 0 < sum(int(result.summary["read_rows"]) for result in results) < 10_000

        assert store.listing.sessions(SessionQuery(session_id="s7", verdict="good")).items == []
        with pytest.raises(NotFound):
            store.listing.session("s8", "p")
