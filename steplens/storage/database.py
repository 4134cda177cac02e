"""Connections to ClickHouse, embedded or on a server."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import clickhouse_connect
from clickhouse_connect.driver import Client
from clickhouse_connect.driver.exceptions import ClickHouseError

from steplens.schemas.errors import Unavailable
from steplens.settings import Settings
from steplens.storage.embedded import DataDirectory

log = logging.getLogger(__name__)

DATABASE = "steplens"
_SESSION_SETTINGS = {
    "max_query_size": 2**26,
    # An insert is acknowledged only once it is in a part, and one insert is one part.
    "async_insert": 0,
    "input_format_parallel_parsing": 0,
    "optimize_on_insert": 0,
    "input_format_json_named_tuples_as_objects": 0,
}


class Database:
    """A pool of clients. Any failure of the store is raised as Unavailable."""

    def __init__(self, settings: Settings) -> None:
        self.directory: DataDirectory | None = None
        if settings.clickhouse_url:
            self._connection = {"dsn": settings.clickhouse_url.get_secret_value(), "autogenerate_session_id": False}
        else:
            self.directory = DataDirectory(settings.data, settings.clickhouse_memory_mb)
            self._connection = self.directory.connection()
        self._idle: list[Client] = []
        with self._client(database=None) as client:
            client.command(f"CREATE DATABASE IF NOT EXISTS {DATABASE}")
            client.database = DATABASE

    def query(self, sql: str, parameters: Mapping[str, Any] | None = None, **options: Any) -> Sequence[Sequence[Any]]:
        with self._client() as client:
            return client.query(sql, dict(parameters or {}), **options).result_rows

    def command(self, sql: str, parameters: Mapping[str, Any] | None = None) -> None:
        with self._client() as client:
            client.command(sql, dict(parameters or {}))

    def insert(self, table: str, columns: Mapping[str, str], rows: Sequence[Sequence[Any]]) -> None:
        """Insert rows whose columns are given as name and type."""
        if rows:
            with self._client() as client:
                client.insert(table, rows, list(columns), column_type_names=list(columns.values()))

    def insert_json(self, table: str, lines: Iterable[bytes]) -> None:
        """Insert JSON objects, one to a row. Columns that are left out take their defaults."""
        if block := b"".join(lines):
            with self._client() as client:
                client.raw_insert(table, insert_block=block, fmt="JSONEachRow")

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
        if self.directory:
            self.directory.release()

    @contextmanager
    def _client(self, database: str | None = DATABASE) -> Iterator[Client]:
        client = None
        try:
            client = self._take(database)
            yield client
        except (ClickHouseError, OSError) as error:
            log.error("storage failed: %s", str(error)[:1000])
            cause = getattr(error, "name", None) or getattr(error, "strerror", None) or type(error).__name__
            raise Unavailable(f"storage is unavailable ({cause})") from error
        finally:
            if client:
                self._idle.append(client)

    def _take(self, database: str | None) -> Client:
        try:
            return self._idle.pop()
        except IndexError:
            return clickhouse_connect.get_client(**self._connection, database=database, settings=_SESSION_SETTINGS)


def integers(values: Iterable[int]) -> str:
    """A list for `IN`. Integers are written in place, because a server limits the size of parameters."""
    return f"({','.join(f'{value:d}' for value in values) or 'NULL'})"
