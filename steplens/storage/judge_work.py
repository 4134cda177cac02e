"""Finds what has arrived for the judge, and keeps the list of sessions that it owes a look."""

import time
from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass, replace
from zlib import crc32

from steplens.schemas.filters import Filter
from steplens.schemas.judge import Cause
from steplens.schemas.results import Rollup, ScoredInteraction
from steplens.schemas.scores import Source
from steplens.schemas.session import SessionKey
from steplens.storage.conditions import SESSION_KEY, Conditions
from steplens.storage.database import integers
from steplens.storage.links import node_of
from steplens.storage.rows import INTERACTION_COLUMNS, read_interaction
from steplens.storage.store import Store

CONTENT_KINDS = ("spans", "logs", "session")
_SLOWEST_INSERT_NS = 60 * 10**9  # with several writers, a slower one is not acknowledged
_ARRIVALS_AT_ONCE = 1000
_COLUMNS = {
    **dict.fromkeys(SessionKey._fields, "String"),
    "changed_at": "UInt64",
    "due_at": "UInt64",
    "requested": "Bool",
    "forced": "Bool",
    "attempts": "UInt32",
    "cause": "String",
    "reason": "String",
    "done": "Bool",
}


@dataclass(slots=True)
class Work:
    session: SessionKey
    changed_at: int
    due_at: int
    """When its last content arrived, when it was requested, when to try it again, or when it was done."""
    requested: bool = False
    """By a rescore, which does not wait for quiet and asks again where the judge failed."""
    forced: bool = False
    """Whatever sampling and filters say."""
    attempts: int = 0
    cause: Cause = "queued"
    reason: str = ""
    done: bool = False

    def is_ready(self, quiet_ns: int) -> bool:
        return self.due_at + (0 if self.requested or self.attempts else quiet_ns) <= time.time_ns()


class WorkList:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._database = store.database

    def put(self, works: Iterable[Work]) -> None:
        self._database.insert("judge_work", _COLUMNS, [(*work.session, *astuple(work)[1:]) for work in works])

    def update(self, work: Work) -> None:
        """It loses to anything that was put since the work was read, so that no new request is overwritten."""
        self.put([replace(work, changed_at=work.changed_at + 1)])

    def next(self, most: int, quiet_ns: int) -> list[Work]:
        """What is ready, requests and then the newest first. After that what is not ready yet, the soonest first."""
        ready_at = f"greatest(due_at + if(requested OR attempts > 0, 0, {quiet_ns:d}), {time.time_ns():d})"
        return self._select(f"NOT done ORDER BY {ready_at}, attempts, requested DESC, due_at DESC LIMIT {most:d}")

    def of(self, sessions: Collection[SessionKey]) -> dict[SessionKey, Work]:
        conditions = Conditions()
        if len(sessions) == 1:
            [session] = sessions
            where = " AND ".join(conditions.equal(**session._asdict()))
        else:
            where = f"CRC32(session_id) IN {integers(crc32(session.session_id.encode()) for session in sessions)}"
        return {work.session: work for work in self._select(where, conditions)}

    def count(self, project: str | None) -> tuple[int, int, str]:
        """How many sessions are owed, how many of those were requested, and why those failed if all of them did."""
        conditions = Conditions()
        [(owed, requested, failed, reason)] = self._database.query(
            f"""SELECT count(), countIf(requested), countIf(requested AND cause = 'failed'),
                    anyIf(reason, requested AND cause = 'failed')
                FROM judge_work FINAL WHERE {" AND ".join(["NOT done", *conditions.equal(project=project)])}""",
            conditions.parameters,
        )
        return owed, requested, reason if failed == requested else ""

    def arrivals(self, after: int) -> tuple[list[Rollup], int]:
        """The offline rollups of sessions that got content after this revision, and the revision to go on from."""
        lateness = 0 if self._database.directory else _SLOWEST_INSERT_NS
        rows = self._database.query(
            f"""SELECT revision, project, kind, key FROM records
                WHERE revision > {after:d} {f"AND revision < {time.time_ns() - lateness:d}" if lateness else ""}
                ORDER BY revision LIMIT {_ARRIVALS_AT_ONCE}"""
        )
        if rows and (underived := self._store.records.owed(1)):
            rows = [row for row in rows if row[0] < underived.batches[0]]
        if not rows:
            return [], after
        touched = {(project, node_of(key)) for _, project, kind, key in rows if kind in CONTENT_KINDS}
        nodes = {(link.project, link.node) for link in self._store.links.reachable_from(touched)}
        found = _rollups(self._store, [node for _, node in nodes], Filter(source="offline")).values()
        return [rollup for rollup in found if (rollup.project, node_of(rollup.session_id)) in nodes], rows[-1][0]

    def _select(self, condition: str, conditions: Conditions | None = None) -> list[Work]:
        sql = f"SELECT {', '.join(_COLUMNS)} FROM judge_work FINAL WHERE {condition}"
        rows = self._database.query(sql, conditions.parameters if conditions else None)
        return [Work(SessionKey(*row[:3]), *row[3:]) for row in rows]


def rollups_among(store: Store, sessions: Iterable[SessionKey | Rollup], wanted: Filter) -> dict[SessionKey, Rollup]:
    """The matching rollups that have these sessions' ids, in any project and version."""
    return _rollups(store, [node_of(each.session_id) for each in sessions], wanted)


def _rollups(store: Store, nodes: Collection[int], wanted: Filter) -> dict[SessionKey, Rollup]:
    if not nodes:
        return {}
    conditions = Conditions()
    sql = f"SELECT document FROM sessions FINAL WHERE {conditions.on_sessions(wanted)} AND {_among(nodes)}"
    rollups = (Rollup.model_validate_json(row[0]) for row in store.database.query(sql, conditions.parameters))
    return {SessionKey.of(rollup): rollup for rollup in rollups}


def counterparts(
    store: Store, interactions: Collection[ScoredInteraction], source: Source
) -> dict[tuple[SessionKey, int], ScoredInteraction]:
    """The same interactions as another source scored them, by session and position."""
    places = integers({crc32(f"{each.position} {each.session_id}".encode()) for each in interactions})
    rows = store.database.query(
        f"""SELECT {INTERACTION_COLUMNS} FROM interactions FINAL
            WHERE view = {{view:String}} AND {_among({node_of(each.session_id) for each in interactions})}
                AND CRC32(concat(toString(position), ' ', session_id)) IN {places}""",
        {"view": source},
    )
    return {(SessionKey.of(each), each.position): each for each in map(read_interaction, rows)}


def _among(nodes: Iterable[int]) -> str:
    return f"({SESSION_KEY}) IN (SELECT {SESSION_KEY} FROM placements WHERE node IN {integers(nodes)})"
