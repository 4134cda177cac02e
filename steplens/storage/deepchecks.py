"""The look-ups that the Deepchecks client needs: by interaction id, and of sessions that are not derived yet."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from steplens.schemas.filters import Filter
from steplens.schemas.records import Record
from steplens.schemas.results import ScoredInteraction
from steplens.storage.conditions import INTERACTION_START_NS, Conditions, near_sessions
from steplens.storage.database import integers
from steplens.storage.links import node_of
from steplens.storage.rows import INTERACTION_COLUMNS, read_interaction
from steplens.storage.store import Store

_COLUMNS = {"project": "String", "version": "String", "node": "UInt64", "session_id": "String"}
_EXTRA = "details, 'metadata', 'deepchecks'"
_TYPE = f"""lowerUTF8(coalesce(
    nullIf(JSONExtractString({_EXTRA}, 'interaction_type'), ''), if(type = 'tool_use', 'Tool', 'LLM')))"""


@dataclass(slots=True, kw_only=True)
class Selection:
    """Which of a version's interactions to read. None does not narrow it."""

    ids: Collection[str] | None = None
    session_ids: Collection[str] | None = None
    environment: str | None = None
    type_name: str | None = None
    since_ns: int | None = None
    until_ns: int | None = None
    includes_incomplete: bool = True


class VersionData:
    def __init__(self, store: Store, project: str, version: str) -> None:
        self._store, self._project, self._version = store, project, version

    def remember(self, places: Iterable[tuple[str, str]]) -> None:
        """Note session ids, each with the id of an interaction in it."""
        rows = [(self._project, self._version, node_of(name), session_id) for session_id, name in places]
        self._store.database.insert("deepchecks_ids", _COLUMNS, rows)

    def sessions_of(self, ids: Iterable[str]) -> set[str]:
        """The sessions in which these interactions may be."""
        conditions = Conditions()
        where = " AND ".join(conditions.equal(project=self._project, version=self._version))
        sql = f"SELECT session_id FROM deepchecks_ids WHERE {where} AND node IN {integers(map(node_of, ids))}"
        return {session_id for (session_id,) in self._store.database.query(sql, conditions.parameters)}

    def records(self, session_ids: Collection[str]) -> list[Record]:
        """All that these sessions are derived from, and what was logged to them since."""
        if not session_ids:
            return []
        # A record is linked before it is settled, so asking in this order misses none.
        revisions = {revision for (revision,) in self._unsettled("revision", _among("key", session_ids))}
        links = self._store.links.reachable_from((self._project, node_of(each)) for each in session_ids)
        records = self._store.records.at(revisions | {link.revision for link in links})
        return [record for record in records if record.project == self._project]

    def unscored(self, session_ids: Collection[str]) -> set[str]:
        return {key for (key,) in self._unsettled("DISTINCT key", _among("key", session_ids))}

    def is_behind(self, time_ns: int) -> bool:
        """Whether something that the project was sent before this time is not scored yet."""
        return bool(self._unsettled("1", f"revision <= {time_ns:d} LIMIT 1"))

    def scored(self, selection: Selection, limit: int | None = None, offset: int = 0) -> list[ScoredInteraction]:
        """The oldest first, so that new ones do not shift the pages."""
        conditions = Conditions()
        rows = self._store.database.query(
            f"""SELECT {INTERACTION_COLUMNS} FROM interactions FINAL WHERE {self._where(selection, conditions)}
                ORDER BY recency DESC, session_id, position {f"LIMIT {limit:d} OFFSET {offset:d}" if limit else ""}""",
            conditions.parameters,
        )
        return list(map(read_interaction, rows))

    def _where(self, selection: Selection, conditions: Conditions) -> str:
        parts = [conditions.on_interactions(Filter(project=self._project, version=self._version))]
        session_ids = selection.session_ids
        if selection.ids is not None:
            parts.append(_among("id", selection.ids))
        if session_ids is not None:
            parts += [_among("session_id", session_ids), near_sessions(session_ids)]
        if selection.environment:
            parts.append(f"upperUTF8(environment) = {conditions.bind(selection.environment.upper())}")
        if selection.type_name:
            parts.append(f"{_TYPE} = {conditions.bind(selection.type_name.lower())}")
        if selection.since_ns is not None:
            parts.append(f"{INTERACTION_START_NS} >= {selection.since_ns:d}")
        if selection.until_ns is not None:
            parts.append(f"{INTERACTION_START_NS} <= {selection.until_ns:d}")
        if not selection.includes_incomplete:
            parts.append(f"JSONExtractRaw({_EXTRA}, 'is_completed') != 'false'")
        return " AND ".join(parts)

    def _unsettled(self, columns: str, condition: str) -> Sequence[Sequence[Any]]:
        sql = f"""SELECT {columns} FROM records
                  WHERE {self._store.records.unsettled()} AND project = {{project:String}} AND {condition}"""
        return self._store.database.query(sql, {"project": self._project})


def _among(column: str, texts: Iterable[str]) -> str:
    """Texts are written in place, in hex, because a server limits the size of parameters."""
    literals = ",".join(f"x'{text.encode().hex()}'" for text in texts)
    return f"{column} IN ({literals})" if literals else "0"
