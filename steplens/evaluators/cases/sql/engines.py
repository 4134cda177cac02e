"""Runs one query, read-only and with no way to files or the network. This is called in a process of its own."""

import re
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

lazy import clickhouse_connect
lazy import duckdb
lazy import psycopg
lazy from clickhouse_connect.driver import Client
lazy from clickhouse_connect.driver.exceptions import ClickHouseError, StreamFailureError

from steplens.evaluators.cases.outcomes import shortened
from steplens.evaluators.cases.sql.sources import DataSource, QueryFailed, SqlSettings, Table
from steplens.evaluators.cases.sql.tables import comparable
from steplens.schemas.errors import Unavailable

CONNECT_SECONDS = 5
MAX_RESULT_BYTES = 64 * 2**20

_SQLITE_QUERY_ERRORS = {"ERROR", "SCHEMA", "AUTH", "READONLY", "TOOBIG", "MISMATCH", "RANGE", "MISUSE"}
# Classes of SQLSTATE: the connection, a conflict, resources, a lock, a shutdown, the system, and internal errors.
_POSTGRES_SOURCE_ERRORS = ("08", "40", "531", "533", "55P", "57P", "58", "XX")
# Too many queries, socket and network errors, no space, no replica, and a failed login.
_CLICKHOUSE_SOURCE_ERRORS = {202, 209, 210, 243, 279, 516}
_CLICKHOUSE_TIMEOUT, _CLICKHOUSE_TOO_MANY_ROWS = 159, 396
_CLICKHOUSE_TABLE_FUNCTIONS = {"numbers", "numbers_mt", "zeros", "generate_series", "generateseries", "values", "view"}
_CLICKHOUSE_CLOSED = ("steplens", "system", "information_schema")
_CLICKHOUSE_REFUSED = re.compile(
    rf"^ *(?:(?:Table)?Identifier ((?:{'|'.join(_CLICKHOUSE_CLOSED)})\.\S*)"
    r"|Function (file|hasColumnInTable|catboostEvaluate|showCertificate|getClientHTTPHeader|(?-i:ai[A-Z]\w*))\b"
    r"|Columns(Apply)Transformer)",  # the tree does not show the function that APPLY calls
    re.I | re.M,
)


def run_query(source: DataSource, sql: str, settings: SqlSettings) -> Table:
    run = {"sqlite": _sqlite, "duckdb": _duckdb, "postgres": _postgres, "clickhouse": _clickhouse}[source.dialect]
    return run(source, sql, settings)


def _sqlite(source: DataSource, sql: str, settings: SqlSettings) -> Table:
    try:
        with closing(sqlite3.connect(f"{_file(source).as_uri()}?mode=ro", uri=True)) as connection:
            connection.executescript("PRAGMA query_only = ON; PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF")
            connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
            connection.text_factory = lambda text: text.decode(errors="replace")
            with _deadline(settings, connection.interrupt):
                cursor = connection.execute(sql)
                return _table([column[0] for column in cursor.description or ()], cursor, settings)
    except sqlite3.Error as error:
        name = getattr(error, "sqlite_errorname", "SQLITE_ERROR").removeprefix("SQLITE_").partition("_")[0]
        if name == "INTERRUPT":
            raise _timed_out(settings) from None
        raise (QueryFailed if name in _SQLITE_QUERY_ERRORS else Unavailable)(_message(error, source)) from None


def _duckdb(source: DataSource, sql: str, settings: SqlSettings) -> Table:
    config: dict[str, Any] = {
        "temp_directory": "",
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "memory_limit": f"{settings.sql_memory_mb // 2}MiB",
        "threads": 2,
    }
    try:
        connection = duckdb.connect(_file(source), read_only=True, config=config)
        connection.execute("SET enable_external_access = false; SET lock_configuration = true")
    except duckdb.Error as error:
        raise Unavailable(_message(error, source)) from None
    try:
        with connection, _deadline(settings, connection.interrupt):
            if [statement.type for statement in connection.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
                raise QueryFailed("only one query that reads is allowed")
            connection.execute(sql)
            rows = chain.from_iterable(iter(lambda: connection.fetchmany(1000), []))
            return _table([column[0] for column in connection.description], rows, settings)
    except duckdb.InterruptException:
        raise _timed_out(settings) from None
    except (duckdb.IOException, duckdb.FatalException, duckdb.InternalException) as error:
        raise Unavailable(_message(error, source)) from None
    except duckdb.Error as error:
        raise QueryFailed(_message(error, source)) from None


def _postgres(source: DataSource, sql: str, settings: SqlSettings) -> Table:
    milliseconds = max(2, round(settings.sql_timeout_seconds * 1000))
    try:
        connection = psycopg.connect(f"postgresql://{source.location}", connect_timeout=CONNECT_SECONDS)
    except psycopg.ProgrammingError:
        raise Unavailable("its URL is not valid") from None  # the error would quote it
    except psycopg.Error as error:
        raise Unavailable(_message(error, source)) from None
    try:
        with closing(connection), _deadline(settings, connection.cancel):
            connection.read_only = True
            # Waiting for a lock ends first, since that is not the query's fault.
            connection.execute(
                f"SET LOCAL statement_timeout = {milliseconds}; SET LOCAL lock_timeout = {milliseconds // 2}"
            )
            if connection.info.parameter_status("is_superuser") == "on":
                connection.execute(f"SET LOCAL temp_file_limit = '{settings.sql_memory_mb}MB'")
                connection.execute("SET LOCAL ROLE pg_read_all_data")
            # A named cursor takes a single SELECT and nothing else, and gives its rows a few at a time.
            with connection.cursor("steplens") as cursor:
                cursor.itersize = 1000
                cursor.execute(sql.encode())
                return _table([column.name for column in cursor.description or ()], cursor, settings)
    except psycopg.errors.QueryCanceled:
        raise _timed_out(settings) from None
    except psycopg.Error as error:
        state = error.sqlstate or ("08" if isinstance(error, psycopg.OperationalError) else "")
        raise (Unavailable if state.startswith(_POSTGRES_SOURCE_ERRORS) else QueryFailed)(
            _message(error, source)
        ) from None


def _clickhouse(source: DataSource, sql: str, settings: SqlSettings) -> Table:
    limits = {
        "max_execution_time": settings.sql_timeout_seconds,
        "max_memory_usage": settings.sql_memory_mb * 2**20,
        "max_result_rows": settings.sql_max_rows,
        "result_overflow_mode": "throw",
        "timeout_overflow_mode": "throw",
        "readonly": 1,
    }
    client = _clickhouse_client(source)
    # A user whose profile is read-only may not change settings, and has the profile's limits.
    options = {name: value for name, value in limits.items() if not client.server_settings[name].readonly}
    try:
        _check_clickhouse_tree(client.raw_query(f"EXPLAIN AST {sql}", settings=options).decode(errors="replace"))
        result = client.query(sql, settings=options)
        return _table(result.column_names, result.result_rows, settings)
    except (ClickHouseError, StreamFailureError) as error:
        code = getattr(error, "code", None)
        if limit := {_CLICKHOUSE_TIMEOUT: _timed_out, _CLICKHOUSE_TOO_MANY_ROWS: _too_many_rows}.get(code or 0):
            raise limit(settings) from None
        failure = QueryFailed if code and code not in _CLICKHOUSE_SOURCE_ERRORS else Unavailable
        raise failure(_message(error, source).rpartition("DB::Exception: ")[2]) from None


_clickhouse_clients: dict[str, Client] = {}


def _clickhouse_client(source: DataSource) -> Client:
    """Kept, since a new one first reads all of the server's settings. It has no session for a query to change."""
    scheme = "https" if source.scheme == "clickhouses" else "http"
    dsn = f"{scheme}://{source.location}"
    if dsn not in _clickhouse_clients:
        try:
            client = clickhouse_connect.get_client(
                dsn=dsn,
                interface=scheme,
                connect_timeout=CONNECT_SECONDS,
                autogenerate_session_id=False,
                show_clickhouse_errors="scrub",
            )
            database = client.command("SELECT currentDatabase()")
        except (ClickHouseError, OSError) as error:
            raise Unavailable(_message(error, source)) from None
        if str(database).lower() in _CLICKHOUSE_CLOSED:
            raise Unavailable(f"the database `{database}` cannot be a data source")
        if (readonly := client.server_settings["readonly"]).readonly and readonly.value == "0":
            raise Unavailable("its user may write, and may not set `readonly`")
        _clickhouse_clients[dsn] = client
    return _clickhouse_clients[dsn]


def _check_clickhouse_tree(tree: str) -> None:
    """`readonly` leaves files and other databases open. The tree is the engine's own, so no spelling hides a name."""
    if refused := _CLICKHOUSE_REFUSED.search(tree):
        raise QueryFailed(f"{refused[refused.lastindex or 0]} is not allowed")
    for name in re.findall(r"^ *TableExpression.*\n *Function (\S+)", tree, re.M):
        if name.lower() not in _CLICKHOUSE_TABLE_FUNCTIONS:
            raise QueryFailed(f"the table function {name} is not allowed")


def _file(source: DataSource) -> Path:
    """`sqlite:///shop.db` is relative and `sqlite:////data/shop.db` absolute."""
    path = Path(source.location.removeprefix("/")).resolve()
    if not path.is_file():
        raise Unavailable("its file does not exist")
    return path


def _table(columns: Sequence[str], rows: Iterable[Sequence[Any]], settings: SqlSettings) -> Table:
    table, size = Table(list(columns), []), 0
    for row in islice(rows, settings.sql_max_rows + 1):
        table.rows.append(cells := tuple(map(comparable, row)))
        size += sum(len(cell) if isinstance(cell, str) else len(repr(cell)) for cell in cells)
        if size > MAX_RESULT_BYTES:
            raise QueryFailed(f"its result is larger than {MAX_RESULT_BYTES // 2**20} MB")
    if len(table.rows) > settings.sql_max_rows:
        raise _too_many_rows(settings)
    return table


@contextmanager
def _deadline(settings: SqlSettings, interrupt: Callable[[], Any]) -> Iterator[None]:
    timer = threading.Timer(settings.sql_timeout_seconds, interrupt)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _too_many_rows(settings: SqlSettings) -> QueryFailed:
    return QueryFailed(f"it returns more than {settings.sql_max_rows:,} rows")


def _timed_out(settings: SqlSettings) -> QueryFailed:
    return QueryFailed(f"it was stopped after {settings.sql_timeout_seconds:g} seconds")


def _message(error: Exception, source: DataSource) -> str:
    """The first line of an engine's error, with no password."""
    text = str(error).strip().partition("\n")[0]
    for password in re.findall(r"(?<=:).+(?=@)|(?<=password=)[^&]+", source.location):
        text = text.replace(password, "***").replace(unquote(password), "***")
    return shortened(text, 400)
