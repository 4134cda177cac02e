"""Lists of sessions and interactions, sorted and paged by cursor."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json, to_json

from steplens.schemas.errors import InvalidInput, NotFound
from steplens.schemas.filters import Filter, InteractionQuery, Paging, SessionQuery
from steplens.schemas.results import Page, Rollup, ScoredInteraction
from steplens.schemas.scores import Source
from steplens.storage.conditions import INTERACTION_START_NS, Conditions
from steplens.storage.database import Database
from steplens.storage.rows import INTERACTION_COLUMNS, read_interaction

Order = dict[str, type]
"""Expressions to sort by, all ascending, with their types."""

_SESSION_KEY: Order = {"recency": int, "project": str, "session_id": str, "version": str}
_INTERACTION_KEY: Order = {**_SESSION_KEY, "view": str, "position": int}
_SESSIONS_BY_TIME: dict[str, Order] = {"-started_at": {}, "started_at": {"-recency": int}}
_SORT_VALUES = {
    "score": "score",
    "cost": "cost",
    "duration": "duration_ms",
    "tokens": "input_tokens + output_tokens",
    "interaction_count": "interaction_count",
}
_WITHIN_KEY_RANGE = {*Paging.model_fields, "project", "session_id", "version", "since", "until", "source", "expand"}


class Listing:
    def __init__(self, database: Database) -> None:
        self._database = database

    def sessions(self, query: SessionQuery) -> Page[Rollup]:
        return Page[Rollup].model_validate_json(self.sessions_as_json(query))

    def sessions_as_json(self, query: SessionQuery) -> str:
        """Rollups are stored as they are sent, so a page of them needs no parsing."""
        conditions = Conditions()
        order = (_SESSIONS_BY_TIME[query.sort] if "started_at" in query.sort else _by_value(query.sort)) | _SESSION_KEY
        source = f"sessions FINAL WHERE {conditions.on_sessions(query)}"
        rows, cursor = self._page("document", source, order, conditions, query)
        return f'{{"items":[{",".join(document for (document,) in rows)}],"next_cursor":{to_json(cursor).decode()}}}'

    def session(
        self, session_id: str, project: str | None = None, version: str | None = None, source: Source | None = None
    ) -> Rollup:
        """The newest session with this id."""
        query = SessionQuery(session_id=session_id, project=project, version=version, source=source, limit=1)
        if found := self.sessions(query).items:
            return found[0]
        raise NotFound(f"there is no session {session_id!r}" + (f" with {source} scores" if source else ""))

    def session_ids(self, wanted: Filter) -> list[tuple[str, str]]:
        """The project and id of every matching session."""
        conditions = Conditions()
        sql = f"SELECT DISTINCT project, session_id FROM sessions FINAL WHERE {conditions.on_sessions(wanted)}"
        return [(project, session_id) for project, session_id in self._database.query(sql, conditions.parameters)]

    def interactions(self, query: InteractionQuery) -> Page[ScoredInteraction]:
        conditions = Conditions()
        where = conditions.on_interactions(query, type=query.type, id=query.id)
        if query.from_position:
            where += f" AND position >= {query.from_position:d}"
        if query.sort == "position":
            order = _INTERACTION_KEY
        elif "started_at" in query.sort:
            sign = "-" if query.sort.startswith("-") else ""
            start: Order = {f"{sign}{INTERACTION_START_NS}": int, f"{sign}(position + 0)": int}
            order = start | _INTERACTION_KEY
        else:
            order = _by_value(query.sort) | _INTERACTION_KEY
        source = f"interactions FINAL WHERE {where}"
        rows, cursor = self._page(INTERACTION_COLUMNS, source, order, conditions, query)
        return Page[ScoredInteraction](items=list(map(read_interaction, rows)), next_cursor=cursor)

    def _page(
        self, columns: str, source: str, order: Order, conditions: Conditions, paging: Paging
    ) -> tuple[list[Sequence[Any]], str | None]:
        expressions = ", ".join(order)
        if paging.cursor:
            last = [conditions.bind(value) for value in _decode_cursor(paging.cursor, order)]
            # The bound on the first expression alone is what lets the primary key skip earlier pages.
            source += f" AND {next(iter(order))} >= {last[0]} AND ({expressions}) > ({', '.join(last)})"
        rows = self._database.recall(
            f"SELECT tuple({expressions}), {columns} FROM {source} ORDER BY {expressions} LIMIT {paging.limit + 1:d}"
            + _block_settings(paging),
            conditions.parameters,
        )
        cursor = _encode_cursor(rows[-2][0]) if len(rows) > paging.limit else None
        return [row[1:] for row in rows[: paging.limit]], cursor


def _block_settings(query: Paging) -> str:
    """When a page is just the next rows in key order, most of its cost is reading a large block of each part."""
    is_next_rows = query.model_dump(exclude_defaults=True).keys() <= _WITHIN_KEY_RANGE
    return f" SETTINGS max_threads = 1, max_block_size = {max(query.limit + 1, 128):d}" if is_next_rows else ""


def _by_value(sort: str) -> Order:
    """Rows that have no value come last in either direction."""
    sign = "-" if sort.startswith("-") else ""
    return {f"ifNull({sign}toFloat64({_SORT_VALUES[sort.lstrip('-')]}), 1e300)": float}


def _encode_cursor(values: Sequence[Any]) -> str:
    return urlsafe_b64encode(to_json(values)).decode().rstrip("=")


def _decode_cursor(cursor: str, order: Order) -> list[Any]:
    try:
        values = from_json(urlsafe_b64decode(f"{cursor}=="))
        if list(map(type, values)) == list(order.values()) and all(abs(v) < 2**63 for v in values if type(v) is int):
            return list(values)
    except ValueError, TypeError:
        pass
    raise InvalidInput("cursor: pass the `next_cursor` of the previous page, with the same `sort`")
