import threading
from contextlib import closing, contextmanager

import pytest

from steplens.schemas.errors import Unavailable
from steplens.schemas.records import Record
from steplens.settings import Settings
from steplens.storage.store import Store
from steplens.storage.writer import Writer


@pytest.fixture
def store(tmp_path):
    with closing(Store(Settings(data=tmp_path))) as opened:
        yield opened


def record(size=0):
    return Record("p", "refresh", "s", bytes(size))


@contextmanager
def busy_writer(store):
    """It has made one insert, and makes no other until the block ends."""
    release = threading.Event()
    with closing(Writer(store.records, store.masker.record)) as writer:
        writer.listeners.append(release.wait)
        try:
            writer.submit([record()]).result()
            yield writer
        finally:
            release.set()


def test_requests_that_queue_up_share_one_insert_and_one_part(store):
    with busy_writer(store) as writer:
        writes = [writer.submit([record()]) for _ in range(5000)]
    for write in writes:
        write.result()
    [(rows, inserts)] = store.database.query("SELECT count(), uniqExact(batch) FROM records")
    [(parts,)] = store.database.query("SELECT count() FROM system.parts WHERE table = 'records' AND active")
    assert (rows, inserts, parts <= 2) == (5001, 2, True)


def test_every_table_is_synced(store):
    tables = store.database.query("SELECT engine_full FROM system.tables WHERE database = currentDatabase()")
    assert len(tables) > 5
    assert all("fsync_after_insert = 1" in engine and "fsync_part_directory = 1" in engine for (engine,) in tables)


def test_a_failed_insert_is_not_acknowledged(store):
    store.database.command("RENAME TABLE records TO away")
    with pytest.raises(Unavailable):
        store.writer.submit([record()]).result()
    store.database.command("RENAME TABLE away TO records")
    store.writer.submit([record()]).result()
    assert store.records.pending() == 1


def test_a_full_queue_is_refused(store):
    with busy_writer(store) as writer, pytest.raises(Unavailable, match="overloaded"):
        for _ in range(20):
            writer.submit([record(10 * 2**20)])


def test_settled_batches_are_no_longer_owed(store):
    for _ in range(3):
        store.writer.submit([record(10)]).result()
    first = store.records.owed(most_bytes=20)
    store.records.settle(first)
    rest = store.records.owed(most_bytes=100)
    assert (len(first.batches), len(rest.batches)) == (2, 1)
    store.records.settle(rest)
    assert (store.records.owed(most_bytes=100), store.records.pending()) == (None, 0)
