"""Takes sessions out of every table: first out of sight, which is quick, and then out of the parts that hold them.

Conditions name sessions by digest, so neither a plan nor ClickHouse's own log of deletes keeps an id.
"""

import time
from collections.abc import Collection, Iterable, Sequence
from hashlib import md5
from typing import Any, NamedTuple

from pydantic import BaseModel

from steplens.schemas.filters import Filter
from steplens.schemas.session import SessionKey
from steplens.storage.conditions import SESSION_KEY, Conditions
from steplens.storage.database import Database, integers
from steplens.storage.documents import Documents, Key
from steplens.storage.links import node_of

_OF_PROJECT = "project = {project:String}"
_DIGEST = "halfMD5(concat({}, '\\0', {}))"
_SESSION = _DIGEST.format("session_id", "version")
_ORIGIN = _DIGEST.format(*(f"JSONExtractString(made, 'metadata', '{name}')" for name in ("session_id", "version")))
_DERIVED = {
    "interactions": f"{SESSION_KEY}, view, position",
    "sessions": f"{SESSION_KEY}, view",
    "placements": f"node, {SESSION_KEY}, view, size",
}
_SNAPSHOT = "evaluation_snapshot"
# Their rows are large, and no read reaches them once the derived rows and the links are gone.
_PURGED_LATER = {"records", "judge_calls", *_DERIVED}


def digest_of(*parts: str) -> int:
    """As ClickHouse's `halfMD5`."""
    return int.from_bytes(md5("\0".join(parts).encode(), usedforsecurity=False).digest()[:8])


def matching_sessions(database: Database, wanted: Filter) -> list[SessionKey]:
    conditions = Conditions()
    sql = f"SELECT DISTINCT project, session_id, version FROM sessions FINAL WHERE {conditions.on_sessions(wanted)}"
    return [SessionKey(*row) for row in database.query(sql, conditions.parameters)]


class Plan(BaseModel):
    """What one step of a deletion removes. It is stored first, so that any process can carry it out."""

    project: str
    began_at: int
    through: int | None = None
    """For a whole project: its last revision."""
    revisions: set[int] = set()
    nodes: set[int] = set()
    gone: set[int] = set()
    """Of session id and version, including those that the sessions had before a late span."""
    neighbours: set[int] = set()
    """The sessions that stay. They are derived again, and their earlier rows go."""
    names: set[int] = set()
    """Of the session ids that have no version left."""
    cases: set[int] = set()
    """Of the ids of evaluation cases that were made from the sessions."""
    hidden_at: int = 0
    """The `derived_at` of its tombstones. It is 0 until all is out of sight."""
    quiet_at: int = 0
    """By when the judge has stored what it was about to."""

    def rows(self, condition: str, values: Iterable[int]) -> str:
        return "true" if self.through is not None else f"{condition} IN {integers(values)}"

    @property
    def records(self) -> str:
        return f"revision IN {integers(self.revisions)}" if self.through is None else f"revision <= {self.through:d}"


class Placed(NamedTuple):
    node: int
    session_id: str
    version: str
    is_live: bool


class _Snapshot(BaseModel):
    cases: list[dict[str, Any]]


class Erasure:
    """The statements for one project."""

    def __init__(self, database: Database, project: str) -> None:
        self._database, self._project = database, project

    def placed(self, nodes: Collection[int]) -> list[Placed]:
        """Every session that these nodes ever stood for."""
        rows = self._query(
            f"""SELECT node, session_id, version, max(is_live) FROM (
                    SELECT node, session_id, version, NOT argMax(deleted, derived_at) AS is_live FROM placements
                    WHERE node IN {integers(nodes)} AND {_OF_PROJECT} GROUP BY {_DERIVED["placements"]})
                GROUP BY node, session_id, version"""
        )
        return [Placed(*row) for row in rows]

    def last_revision(self) -> int:
        return int(self._query(f"SELECT max(revision) FROM records WHERE {_OF_PROJECT}")[0][0])

    def ended_before(self, time_ns: int, most: int) -> list[SessionKey]:
        rows = self._query(
            f"""SELECT project, session_id, version FROM sessions FINAL
                WHERE recency > {-time_ns:d} AND {_OF_PROJECT} AND shown
                    AND ifNull(duration_ms, 0) * 1e6 - recency < {time_ns:d} LIMIT {most:d}"""
        )
        return [SessionKey(*row) for row in rows]

    def keys_before(self, revision: int, most: int) -> list[str]:
        sql = f"SELECT DISTINCT key FROM records WHERE revision < {revision:d} AND {_OF_PROJECT} LIMIT {most:d}"
        return [key for (key,) in self._query(sql)]

    def cases_made_from(self, sessions: Collection[int]) -> set[int]:
        rows = self._query(
            f"""SELECT DISTINCT halfMD5(JSONExtractString(made, 'id')) FROM (
                    SELECT document AS made FROM evaluation_cases WHERE {_OF_PROJECT} UNION ALL
                    SELECT arrayJoin(JSONExtractArrayRaw(body, 'cases')) FROM documents
                    WHERE kind = '{_SNAPSHOT}' AND {_OF_PROJECT})
                WHERE {_ORIGIN} IN {integers(sessions)}"""
        )
        return {digest for (digest,) in rows}

    def sessions_of_cases(self, cases: Collection[int]) -> list[str]:
        """Those that runs made by playing these cases."""
        played = f"halfMD5(JSONExtractString(document, 'case_id')) IN {integers(cases)}"
        return [
            name for (name,) in self._query(f"SELECT session_id FROM case_results WHERE {_OF_PROJECT} AND {played}")
        ]

    def hide(self, plan: Plan, derived_at: int) -> None:
        """Afterwards no read finds the sessions and no round derives them. Nothing may derive meanwhile."""
        nearby = plan.rows("node", plan.nodes)
        for table, key in _DERIVED.items():
            narrowed = (
                nearby if table == "placements" else f"recency IN (SELECT recency FROM placements WHERE {nearby})"
            )
            self._database.command(
                f"""INSERT INTO {table} ({key}, derived_at, deleted) SELECT {key}, {derived_at:d}, 1 FROM {table} FINAL
                    WHERE {_OF_PROJECT} AND {narrowed if plan.through is None else "true"}
                        AND {plan.rows(_SESSION, plan.gone)}""",
                {"project": self._project},
            )
        # The scheduler and imports read these without a link.
        newest = self._query("SELECT watermark FROM settled ORDER BY batch DESC LIMIT 1")
        self._delete("records", f"revision >= {newest[0][0] if newest else 0:d} AND {plan.records}")
        self._delete("links", f"{nearby} AND {plan.records}")
        if plan.through is None:
            self._delete_copies(plan)
            return
        with_project = self._query(
            "SELECT table FROM system.columns WHERE database = currentDatabase() AND name = 'project'"
        )
        for table in ({name for (name,) in with_project} & set(self._database.tables())) - {"links", *_PURGED_LATER}:
            self._delete(table, "true")

    def keys_left(self, plan: Plan) -> list[str]:
        """Of the records that stay, among those that were linked with the plan's."""
        linked = f"SELECT revision FROM links WHERE {plan.rows('node', plan.nodes)} AND {_OF_PROJECT}"
        sql = f"SELECT DISTINCT key FROM records WHERE revision IN ({linked}) AND {_OF_PROJECT}"
        return [key for (key,) in self._query(sql)]

    def purge(self, plans: Sequence[Plan]) -> None:
        """Each table is rewritten for all the plans together."""
        late_records, late_judging = zip(*map(self._late, plans), strict=True)
        self._delete("records", _any([*(plan.records for plan in plans), *late_records]))
        self._delete("links", _any(late_records))
        calls = [f"stored_at <= {plan.hidden_at:d} AND {plan.rows(_SESSION, plan.gone)}" for plan in plans]
        self._delete("judge_calls", _any([*calls, *(each.format("stored_at") for each in late_judging)]))
        self._delete("judge_work", _any(each.format("changed_at") for each in late_judging))
        for table in _DERIVED:
            # A neighbour's placement is not written again when it stays the same.
            old = _any(
                f"derived_at <= {plan.hidden_at:d} AND "
                + plan.rows(_SESSION, plan.gone if table == "placements" else plan.gone | plan.neighbours)
                for plan in plans
            )
            # Parts are rewritten one by one, so a tombstone has to outlast the row that it hides.
            self._delete(table, f"{old} AND NOT deleted")
            self._delete(table, old)

    def _delete_copies(self, plan: Plan) -> None:
        self._delete("judge_work", plan.rows(_SESSION, plan.gone))
        for table in ("case_results", "deepchecks_ids"):
            self._delete(table, plan.rows("halfMD5(session_id)", plan.names))
        if not plan.cases:
            return
        self._delete("evaluation_cases", plan.rows("halfMD5(id)", plan.cases))
        # A run numbers its cases, so one that goes leaves a blank.
        holding = f"""kind = '{_SNAPSHOT}' AND arrayExists(
            made -> {plan.rows("halfMD5(JSONExtractString(made, 'id'))", plan.cases)},
            JSONExtractArrayRaw(body, 'cases'))"""
        snapshots, now = Documents(self._database, _SNAPSHOT, _Snapshot), time.time_ns()
        for run_id, body in self._query(f"SELECT id, body FROM documents FINAL WHERE {_OF_PROJECT} AND {holding}"):
            cases = [
                {"id": case["id"], "inputs": "(deleted)"} if digest_of(case["id"]) in plan.cases else case
                for case in _Snapshot.model_validate_json(body).cases
            ]
            snapshots.put({Key(self._project, run_id): _Snapshot(cases=cases)})
        self._delete("documents", f"changed_at < {now:d} AND {holding}")

    def _late(self, plan: Plan) -> tuple[str, str]:
        """What the judge stored while the sessions went: a condition on records, and one on a time column `{0}`."""
        window = f"BETWEEN {plan.began_at:d} AND {plan.quiet_at:d}"
        rows = self._query(
            f"""SELECT session_id, version, revision FROM (
                    SELECT key AS session_id, JSONExtractString(payload, 'version') AS version, revision FROM records
                    WHERE revision {window} AND {_OF_PROJECT} AND kind = 'feedback'
                        AND JSONExtractString(payload, 'source') = 'judge'
                    UNION ALL SELECT session_id, version, 0 FROM judge_calls WHERE {_OF_PROJECT} AND stored_at {window}
                    UNION ALL SELECT session_id, version, 0 FROM judge_work
                    WHERE {_OF_PROJECT} AND changed_at <= {plan.quiet_at:d})
                WHERE {plan.rows(_SESSION, plan.gone)}"""
        )
        sent_again = {each[1:3] for each in self.placed({node_of(row[0]) for row in rows}) if each.is_live}
        late = [row for row in rows if (row[0], row[1]) not in sent_again]
        return (
            f"revision IN {integers(row[2] for row in late if row[2])}",
            f"{{0}} <= {plan.quiet_at:d} AND {_SESSION} IN {integers({digest_of(*row[:2]) for row in late})}",
        )

    def _query(self, sql: str) -> Sequence[Sequence[Any]]:
        return self._database.query(sql, {"project": self._project} if _OF_PROJECT in sql else None)

    def _delete(self, table: str, condition: str) -> None:
        self._database.delete(table, f"{_OF_PROJECT} AND {condition}", {"project": self._project})


def _any(conditions: Iterable[str]) -> str:
    return f"({' OR '.join(f'({each})' for each in conditions)})"
