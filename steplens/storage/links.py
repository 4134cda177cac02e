"""Finds all the records of a session, although a span can name its session long after its trace began."""

from collections.abc import Collection, Iterable
from hashlib import blake2b
from typing import NamedTuple

from steplens.schemas.records import Record
from steplens.storage.database import Database, integers

_COLUMNS = {"project": "String", "node": "UInt64", "other": "UInt64", "revision": "UInt64", "size": "UInt32"}

Node = tuple[str, int]
"""A project, and the hash of a trace id or session id in it."""


class Link(NamedTuple):
    """The record with this revision and size bears on both nodes."""

    project: str
    node: int
    other: int
    revision: int
    size: int


def node_of(name: str) -> int:
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest())


def links_of(record: Record, names: Collection[str]) -> list[Link]:
    own, others = node_of(record.key), [node_of(name) for name in names if name != record.key]
    both_ways = [pair for other in others for pair in ((own, other), (other, own))]
    return [Link(record.project, *pair, record.revision, len(record.payload)) for pair in both_ways or [(own, own)]]


class Links:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, links: list[Link]) -> None:
        self._database.insert("links", _COLUMNS, links)

    def starting_at(self, nodes: Iterable[Node]) -> dict[Node, set[Link]]:
        found: dict[Node, set[Link]] = {node: set() for node in nodes}
        sql = f"SELECT {', '.join(_COLUMNS)} FROM links WHERE node IN {integers(node for _, node in found)}"
        for row in self._database.query(sql) if found else ():
            if (links := found.get((row[0], row[1]))) is not None:
                links.add(Link(*row))
        return found

    def reachable_from(self, nodes: Iterable[Node]) -> set[Link]:
        found: set[Link] = set()
        seen: set[Node] = set()
        frontier = set(nodes)
        while frontier:
            seen |= frontier
            links = [link for each in self.starting_at(frontier).values() for link in each]
            found.update(links)
            frontier = {(link.project, link.other) for link in links} - seen
        return found
