"""Writes rollups and interactions, and retires the rows that they replace."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from pydantic_core import to_json

from steplens.storage.database import Database, integers
from steplens.storage.links import Node, node_of
from steplens.storage.rows import Placement, Rows

_PLACEMENT_COLUMNS = {
    "node": "UInt64",
    **dict(zip(Placement._fields, ("String", "String", "String", "Int64", "String", "UInt32"), strict=True)),
    "derived_at": "UInt64",
    "deleted": "UInt8",
}


class Derived:
    def __init__(self, database: Database) -> None:
        self._database = database

    def replace(self, nodes: Collection[Node], results: Sequence[Rows], derived_at: int) -> None:
        """Make `results` the only rows of these nodes' sessions.

        A placement is written before its rows and retired after them, so whatever a crash leaves can be found again.
        """
        earlier = self._placements(nodes)
        current = {placement for rows in results for placement in rows.placements}
        stale = earlier - current
        sizes = {placement[:-1]: placement.size for placement in current}
        gone = [placement for placement in stale if placement[:-1] not in sizes]
        self._place(current - earlier, derived_at, deleted=False)
        self._database.insert_json(
            "interactions",
            [
                *(rows.interactions for rows in results),
                *(line for p in stale for line in _tombstones(p, range(sizes.get(p[:-1], 0), p.size), derived_at)),
            ],
        )
        self._database.insert_json(
            "sessions",
            [
                *(rows.sessions for rows in results),
                *(line for p in gone for line in _tombstones(p, [None], derived_at)),
            ],
        )
        self._place(stale, derived_at, deleted=True)

    def last_derived_at(self) -> int:
        return int(self._database.query("SELECT max(derived_at) FROM sessions")[0][0])

    def _placements(self, nodes: Collection[Node]) -> set[Placement]:
        if not nodes:
            return set()
        rows = self._database.query(
            f"""SELECT node, {", ".join(Placement._fields)} FROM placements FINAL
                WHERE node IN {integers(node for _, node in nodes)}"""
        )
        return {Placement(*row[1:]) for row in rows if (row[1], row[0]) in nodes}

    def _place(self, placements: Iterable[Placement], derived_at: int, *, deleted: bool) -> None:
        rows = [(node_of(placement.session_id), *placement, derived_at, deleted) for placement in placements]
        self._database.insert("placements", _PLACEMENT_COLUMNS, rows)


def _tombstones(placement: Placement, positions: Iterable[int | None], derived_at: int) -> Iterator[bytes]:
    for position in positions:
        yield to_json(placement.key() | {"position": position, "derived_at": derived_at, "deleted": 1}) + b"\n"
