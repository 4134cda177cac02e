"""Connections to ClickHouse, embedded or on a server."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

import clickhouse_connect
from clickhouse_connect.driver import Client
from clickhouse_connect.driver.exceptions import ClickHouseError
from urllib3.exceptions import HTTPError

from steplens.schemas.errors import Unavailable
from steplens.settings import Settings
from steplens.storage.answers import Answers
from steplens.storage.cluster import CLUSTER_SETTINGS, LOCAL_SUFFIX, Cluster
from steplens.storage.embedded import DataDirectory

log = logging.getLogger(__name__)

_SESSION_SETTINGS = {
    "max_query_size": 2**26,
    # An insert is acknowledged only once it is in a part, and one insert is one part.
    "async_insert": 0,
    "input_format_parallel_parsing": 0,
    "optimize_on_insert": 0,
    "input_format_json_named_tuples_as_objects": 0,
}
_DERIVED_TABLES = ("sessions", "interactions", "placements")
_UNTIL_DELETED = {"mutations_sync": 2, "distributed_ddl_task_timeout": 3600}


class Database:
    """A pool of clients. Any failure of the store is raised as Unavailable."""

    def __init__(self, settings: Settings) -> None:
        self.directory: DataDirectory | None = None
        self.cluster: Cluster | None = None
        self._answers = Answers()
        self._idle: list[Client] = []
        self._name: str | None = None
        self._connection: dict[str, Any]
        self._settings: dict[str, Any] = _SESSION_SETTINGS
        if settings.clickhouse_url:
            url, name = settings.clickhouse_url.get_secret_value(), settings.clickhouse_database
            # Left to itself, the client chooses TLS by the port and ignores the scheme.
            self._connection = {"dsn": url, "interface": urlsplit(url).scheme, "autogenerate_session_id": False}
            if settings.clickhouse_cluster:
                self.cluster = Cluster(settings.clickhouse_cluster, name)
                self._settings = _SESSION_SETTINGS | CLUSTER_SETTINGS
        else:
            self.directory, name = DataDirectory(settings.data, settings.clickhouse_memory_mb), "steplens"
            self._connection = self.directory.connection()
        with self.client() as client:
            client.command(f"CREATE DATABASE IF NOT EXISTS `{name}` {self.cluster.clause if self.cluster else ''}")
            client.database = self._name = name

    def query(self, sql: str, parameters: Mapping[str, Any] | None = None, **options: Any) -> Sequence[Sequence[Any]]:
        with self.client() as client:
            return client.query(sql, dict(parameters or {}), **options).result_rows

    def recall(self, sql: str, parameters: Mapping[str, Any]) -> Sequence[Sequence[Any]]:
        """A query of the derived tables alone. Embedded, every write passes through here, so an answer can be kept."""
        if not self.directory:
            return self.query(sql, parameters)
        return self._answers.recall((sql, parameters), lambda: self.query(sql, parameters))

    def command(self, sql: str, parameters: Mapping[str, Any] | None = None) -> None:
        with self._writing() as client:
            client.command(sql, dict(parameters or {}))

    def insert(self, table: str, columns: Mapping[str, str], rows: Sequence[Sequence[Any]]) -> None:
        """Insert rows whose columns are given as name and type."""
        if rows:
            with self._writing(table) as client:
                types = list(columns.values())
                client.insert(table, rows, list(columns), column_type_names=types, settings=self.once())

    def insert_json(self, table: str, lines: Iterable[bytes | bytearray]) -> None:
        """Insert JSON objects, one to a row. Columns that are left out take their defaults."""
        if block := b"".join(lines):
            with self._writing(table) as client:
                client.raw_insert(table, insert_block=block, fmt="JSONEachRow", settings=self.once())

    def delete(self, table: str, condition: str, parameters: Mapping[str, Any] | None = None) -> None:
        """Rewrite the parts that hold matching rows, on every replica, and wait. Their old files go within seconds.

        The condition must name its values: on a cluster, each replica would run a subquery at a moment of its own.
        """
        if self.query(f"SELECT 1 FROM {table} WHERE {condition} LIMIT 1", parameters):
            target = self.cluster.local(table) if self.cluster else table
            with self._writing(table) as client:
                sql = f"ALTER TABLE {target} DELETE WHERE {condition}"
                client.command(sql, dict(parameters or {}), settings=_UNTIL_DELETED)

    def tables(self) -> list[str]:
        """The tables that hold data, by the names that queries use. The ledger of migrations is left out."""
        rows = self.query("SELECT name FROM system.tables WHERE database = currentDatabase() ORDER BY name")
        return [name for (name,) in rows if name != "migrations" and not name.endswith(LOCAL_SUFFIX)]

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
        if self.directory:
            self.directory.release()

    def once(self) -> dict[str, str] | None:
        """Names an insert, so that a server drops it when it is sent again, and keeps another with equal rows."""
        return None if self.directory else {"insert_deduplication_token": uuid4().hex}

    @contextmanager
    def client(self) -> Iterator[Client]:
        client = None
        try:
            client = self._take()
            yield client
        except (ClickHouseError, OSError, HTTPError) as error:
            log.error("storage failed: %s", str(error)[:1000])
            cause = getattr(error, "name", None) or getattr(error, "strerror", None) or type(error).__name__
            raise Unavailable(f"storage is unavailable ({cause})") from error
        finally:
            if client:
                self._idle.append(client)

    @contextmanager
    def _writing(self, table: str | None = None) -> Iterator[Client]:
        """None is any table. A write that fails may still have changed rows."""
        try:
            with self.client() as client:
                yield client
        finally:
            if table is None or table in _DERIVED_TABLES:
                self._answers.forget()

    def _take(self) -> Client:
        try:
            return self._idle.pop()
        except IndexError:
            return clickhouse_connect.get_client(**self._connection, database=self._name, settings=self._settings)


def integers(values: Iterable[int]) -> str:
    """A list for `IN`. Integers are written in place, because a server limits the size of parameters."""
    return f"({','.join(f'{value:d}' for value in values) or 'NULL'})"
