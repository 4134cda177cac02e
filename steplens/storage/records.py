"""Raw records, and the ledger of those that have been derived."""

import math
import random
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from uuid import uuid4

from steplens.schemas.errors import Unavailable
from steplens.schemas.records import Record
from steplens.storage.claims import StoredClaims
from steplens.storage.clock import Clock
from steplens.storage.database import Database, integers

# With several writers, batches can land out of order. This covers a slow insert (half of it) and clock skew.
_LATE_BATCH_NS = 120 * 10**9
# Each writer keeps to revisions with a remainder of its own, so two that write at one instant never share any.
_LANES = 1024
_LANE_SECONDS = 30 * 86_400
_PROOF_SECONDS = 2
_WATERMARK_SECONDS = 5
_COLUMNS = {
    "revision": "UInt64",
    "batch": "UInt64",
    "project": "String",
    "kind": "String",
    "key": "String",
    "span_count": "UInt32",
    "size": "UInt32",
    "payload": "String",
}


@dataclass(slots=True)
class Owed:
    """The oldest batches that are not derived yet."""

    batches: list[int]
    records: int
    last_revision: int
    watermark: int
    """No earlier batch is owed, once these and the ones found before them are settled."""


class Backlog(NamedTuple):
    records: int
    spans: int
    oldest_ns: int


@dataclass(slots=True)
class Stored:
    """By this process."""

    spans: int = 0
    records: int = 0
    size: int = 0
    inserts: int = 0
    seconds: float = 0


class Records:
    def __init__(self, database: Database) -> None:
        self.stored = Stored()
        self._database = database
        self._proven_until = 0.0
        self._known_watermark = 0, -math.inf
        self._lanes, self._lane = (1, 0) if database.directory else (_LANES, _free_lane(database))
        self._lateness = 0 if database.directory else _LATE_BATCH_NS
        newest = database.query("SELECT revision FROM records ORDER BY revision DESC LIMIT 1")
        self._clock = Clock(after=max(newest[0][0] if newest else 0, self._watermark()))

    def append(self, records: Sequence[Record]) -> None:
        """Store records in one synced insert."""
        started, lanes = time.monotonic(), self._lanes
        batch = self._clock.take((len(records) + 1) * lanes)
        batch += (self._lane - batch) % lanes
        rows = [
            (batch + place * lanes, batch, r.project, r.kind, r.key, r.span_count, len(r.payload), r.payload)
            for place, r in enumerate(records)
        ]
        try:
            self._database.insert("records", _COLUMNS, rows)
        except Unavailable:
            self._proven_until = 0
            raise
        self._proven_until = time.monotonic() + _PROOF_SECONDS
        self.stored.spans += sum(record.span_count for record in records)
        self.stored.size += sum(len(record.payload) for record in records)
        self.stored.records += len(records)
        self.stored.inserts += 1
        self.stored.seconds += time.monotonic() - started
        if self._lateness and time.time_ns() - batch > self._lateness / 2:
            raise Unavailable("storage took too long to answer")

    def check_storing(self) -> None:
        """A store can answer queries and still be full or read-only, so this writes unless something just did."""
        if time.monotonic() < self._proven_until:
            self._database.query("SELECT 1")
        else:
            self.settle(Owed([0], 0, 0, 0))  # no batch has this number, and merges keep one such row
            self._proven_until = time.monotonic() + _PROOF_SECONDS

    def owed(self, most_bytes: int, skipping: Collection[int] = ()) -> Owed | None:
        asked_at = time.time_ns()
        found = self._database.query(
            f"""SELECT batch, count(), max(revision), sum(size) FROM records
                WHERE {self.unsettled()} AND batch NOT IN {integers([0, *skipping])}
                GROUP BY batch ORDER BY batch LIMIT 5000"""
        )
        batches, records, last_revision, total = [], 0, 0, 0
        for batch, count, revision, size in found:
            batches.append(batch)
            records, last_revision, total = records + count, max(last_revision, revision), total + size
            if total >= most_bytes:
                break
        if not batches:
            return None
        return Owed(batches, records, last_revision, min(batches[-1], asked_at - self._lateness))

    def of_batches(self, owed: Owed) -> list[Record]:
        span = f"revision BETWEEN {owed.batches[0]:d} AND {owed.last_revision:d}"
        return self._select(f"{span} AND batch IN {integers(owed.batches)}")

    def at(self, revisions: Collection[int]) -> list[Record]:
        return self._select(f"revision IN {integers(revisions)}") if revisions else []

    def settle(self, owed: Owed) -> None:
        rows = [(batch, owed.watermark) for batch in owed.batches]
        self._database.insert("settled", {"batch": "UInt64", "watermark": "UInt64"}, rows)

    def pending(self, project: str | None = None) -> int:
        """How many traces and sessions have records that are not derived yet."""
        return self._over_unsettled("uniq(key)", project)

    def pending_spans(self, project: str | None, after: int) -> int:
        return self._over_unsettled(f"sumIf(span_count, revision > {after:d})", project)

    def backlog(self) -> Backlog:
        sql = f"SELECT count(), sum(span_count), min(batch) FROM records WHERE {self.unsettled()}"
        return Backlog(*self._database.query(sql)[0])

    def _over_unsettled(self, aggregate: str, project: str | None) -> int:
        of_project = "AND project = {project:String}" if project else ""
        sql = f"SELECT {aggregate} FROM records WHERE {self.unsettled()} {of_project}"
        return int(self._database.query(sql, {"project": project} if project else {})[0][0])

    def unsettled(self) -> str:
        """The condition for records that are not derived yet."""
        watermark = self._watermark()
        return f"""revision >= {watermark:d} AND batch >= {watermark:d}
                   AND batch NOT IN (SELECT batch FROM settled WHERE batch >= {watermark:d})"""

    def _watermark(self) -> int:
        """An older one is as true, and only makes for a little more reading, so it is not fetched every time."""
        watermark, fresh_until = self._known_watermark
        if time.monotonic() > fresh_until:
            newest = self._database.query("SELECT watermark FROM settled ORDER BY batch DESC LIMIT 1")
            watermark = newest[0][0] if newest else 0
            self._known_watermark = watermark, time.monotonic() + _WATERMARK_SECONDS
        return watermark

    def _select(self, condition: str) -> list[Record]:
        rows = self._database.query(
            f"SELECT project, kind, key, payload, span_count, revision FROM records WHERE {condition}",
            column_formats={"payload": "bytes"},
        )
        return sorted((Record(*row) for row in rows), key=lambda record: record.revision)


def _free_lane(database: Database) -> int:
    """When nearly all were taken lately, most of their writers are gone, and any will do."""
    claims, lanes = StoredClaims(database), random.sample(range(_LANES), 20)
    return next((lane for lane in lanes if claims.claim(f"lane:{lane}", uuid4().hex, _LANE_SECONDS)), lanes[0])
