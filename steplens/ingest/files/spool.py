"""Scratch space on disk, so that memory does not grow with a file whose sessions are scattered through it."""

import json
import sqlite3
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

from pydantic_core import to_jsonable_python

_CACHE_KB = 16 * 1024
_canonical_json = json.JSONEncoder(sort_keys=True, default=to_jsonable_python, check_circular=False).encode


def content_id(content: Any) -> str:
    return blake2b(_canonical_json(content).encode(), digest_size=10).hexdigest()


def numbered(name: str, occurrence: int) -> str:
    return name if occurrence == 1 else f"{name}-{occurrence}"


class Spool:
    def __init__(self) -> None:
        # A database with no name is a temporary file that is already unlinked.
        self._database = sqlite3.connect("")
        self._database.executescript(
            f"""PRAGMA journal_mode = OFF; PRAGMA cache_size = -{_CACHE_KB};
                CREATE TABLE rows (session TEXT, line INTEGER, body BLOB);
                CREATE TABLE names (name TEXT PRIMARY KEY, uses INTEGER) WITHOUT ROWID;"""
        )

    def add(self, session: str, line: int, body: bytes) -> None:
        self._database.execute("INSERT INTO rows VALUES (?, ?, ?)", (session, line, body))

    def sessions(self) -> Iterator[tuple[int, Iterator[bytes]]]:
        """The first line and the rows of each session, in order of first appearance."""
        self._database.execute("CREATE INDEX by_session ON rows (session)")
        firsts = self._database.execute("SELECT session, line, min(rowid) FROM rows GROUP BY session ORDER BY 3")
        for session, line, _ in firsts:
            rows = self._database.execute("SELECT body FROM rows WHERE session = ? ORDER BY rowid", (session,))
            yield line, (body for (body,) in rows)

    def unique(self, name: str) -> str:
        """The name, with a number from its second use on."""
        (uses,) = self._database.execute(
            "INSERT INTO names VALUES (?, 1) ON CONFLICT DO UPDATE SET uses = uses + 1 RETURNING uses", (name,)
        ).fetchone()
        return numbered(name, uses)

    def close(self) -> None:
        self._database.close()
