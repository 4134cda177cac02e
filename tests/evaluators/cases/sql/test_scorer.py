"""The SQL scorer, on real engines."""

import json
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import clickhouse_connect
import duckdb
import psycopg
import pytest

from steplens.evaluators.cases import score_case
from steplens.evaluators.cases.sql.engines import run_query
from steplens.evaluators.cases.sql.sources import DataSource, QueryFailed, SqlSettings
from steplens.schemas.evaluations import Answer, Case, EvaluationSet
from tests.support.clickhouse_front import ClickHouseFront
from tests.support.model import Failure
from tests.support.postgres import postgres

ROWS = """INSERT INTO orders VALUES (1, 'Oslo', 0.1, 9007199254740993), (2, 'Oslo', 0.2, NULL), (3, 'Bergen', 5, NULL),
          (4, 'Bergen', 5, 7), (5, 'Tromsø', 2.5, 7)"""
TABLE = "CREATE TABLE orders (id INTEGER, city TEXT, amount DOUBLE PRECISION, ref BIGINT)"
ENGINES = ("sqlite", "duckdb", "postgres", "clickhouse")
SECRET = "not-for-agents"
COUNT = "SELECT count(*) FROM orders"
MANY = "orders a, orders b, orders c, orders d"


@pytest.fixture(scope="module")
def sqlite_url(tmp_path_factory):
    path = tmp_path_factory.mktemp("sqlite") / "shop #1?.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"{TABLE}; {ROWS}")
    return f"sqlite:///{path}"


@pytest.fixture(scope="module")
def duckdb_url(tmp_path_factory):
    path = tmp_path_factory.mktemp("duckdb") / "shop.duckdb"
    with duckdb.connect(path) as connection:
        connection.execute(f"{TABLE}; {ROWS}")
    return f"duckdb:///{path}"


@pytest.fixture(scope="module")
def postgres_url():
    with postgres() as url:
        with psycopg.connect(url) as connection:
            connection.execute(f"{TABLE}; {ROWS}; CREATE SEQUENCE counter")
        yield url


@pytest.fixture(scope="module")
def clickhouse_url(tmp_path_factory):
    """Not the shared one, since these tests make a database with the store's own name."""
    with ClickHouseFront(tmp_path_factory.mktemp("clickhouse")) as front:
        client = clickhouse_connect.get_client(dsn=front.url)
        client.command("CREATE TABLE orders (id Int32, city String, amount Float64, ref Nullable(Int64)) ORDER BY id")
        client.command(ROWS)
        client.command("CREATE DATABASE steplens")
        client.command(f"CREATE TABLE steplens.records ENGINE = Memory AS SELECT '{SECRET}' AS payload")
        yield f"clickhouse://127.0.0.1:{front.port}/default"


@pytest.fixture
def use(request, monkeypatch):
    def configure(engine, **settings):
        url = request.getfixturevalue(f"{engine}_url") if engine in ENGINES else engine
        for name, value in {"data_sources": json.dumps({"shop": url}), **settings}.items():
            monkeypatch.setenv(f"STEPLENS_{name.upper()}", str(value))
        return url

    return configure


def calls(*queries):
    return [{"tool_name": "execute_query", "args": {"sql": sql, "result_table_name": "t"}} for sql in queries]


def score(reference, *queries, judge=None, inputs="How many?", **grading):
    case = Case(inputs=inputs, expected_output={"eval_tool_calls": calls(reference)})
    [found] = score_case(case, Answer(tool_calls=calls(*queries)), EvaluationSet(**grading), judge)
    assert found.scorer == "sql_tool"
    return found


SAME = [
    ("SELECT city, id FROM orders", "SELECT id AS n, city AS c FROM orders ORDER BY id DESC; -- done"),
    ("SELECT sum(amount) FROM orders WHERE city = 'Oslo'", "SELECT 0.3"),
    ("SELECT ref FROM orders WHERE city LIKE '%o%'", "SELECT ref FROM orders WHERE id IN (1, 2, 5)"),
    ("SELECT id, amount FROM orders ORDER BY amount, id", "SELECT amount, id FROM orders ORDER BY 1, 2"),
    # Rows that tie may come in either order, whether or not the sort key is selected.
    ("SELECT id, amount FROM orders ORDER BY amount", "SELECT id, amount FROM orders ORDER BY amount, id DESC"),
    ("SELECT id FROM orders ORDER BY amount DESC", "SELECT id FROM orders ORDER BY amount DESC, id DESC"),
    ("SELECT id FROM orders ORDER BY amount DESC", "SELECT id FROM orders ORDER BY amount DESC, id"),
    ("SELECT id FROM (SELECT id FROM orders ORDER BY id) t", "SELECT id FROM orders ORDER BY id DESC"),
    ("WITH t AS (SELECT 'http://a;b' AS x) SELECT x FROM t", "SELECT 'http://a;b'"),
]
DIFFERENT = [
    ("SELECT city FROM orders", "SELECT DISTINCT city FROM orders", "expected 5 rows, got 3"),
    ("SELECT id FROM orders ORDER BY amount", "SELECT id FROM orders ORDER BY amount DESC", "another order"),
    ("SELECT ref FROM orders", "SELECT coalesce(ref, 0) FROM orders", "expected null, got 0"),
    ("SELECT max(ref) FROM orders", "SELECT 9007199254740992", "expected 9007199254740993, got 9007199254740992"),
    ("SELECT id FROM orders", "SELECT id, city FROM orders", "expected 1 columns, got 2"),
    (COUNT, "SELECT count(*) FROM missing", "agent's query failed"),
    (COUNT, "SELECT FROM WHERE (", "agent's query failed"),
    (COUNT, "SELECT 'open", "unclosed"),
    (COUNT, "", "only a query that reads"),
    (COUNT, "DELETE FROM orders", "only a query that reads"),
    (COUNT, "SELECT 5; DROP TABLE orders", "more than one statement"),
]


@pytest.mark.parametrize("engine", ENGINES)
def test_tables_are_compared_as_data(use, engine):
    use(engine)
    for reference, sql in SAME:
        assert (found := score(reference, sql)).value == 1, (sql, found)
    for reference, sql, reason in DIFFERENT:
        found = score(reference, sql)
        assert found.value == 0 and reason in found.reason, (sql, found)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_broken_reference_is_not_the_agents_zero(use, engine):
    use(engine)
    found = score("SELECT nothing FROM orders", COUNT)
    assert (found.state, found.value) == ("error", None) and "reference query failed" in found.reason


@pytest.mark.parametrize("engine", ENGINES)
def test_the_engine_itself_refuses_to_write(use, engine):
    source = DataSource(url=use(engine))
    writes = ["INSERT INTO orders VALUES (6, 'x', 1, 1)", "DROP TABLE orders", "CREATE TABLE t AS SELECT * FROM orders"]
    for sql in writes + ["SELECT nextval('counter')"] * (engine == "postgres"):
        with pytest.raises(QueryFailed):
            run_query(source, sql, SqlSettings())
    assert score("SELECT 5", COUNT).value == 1


@pytest.mark.parametrize("engine", ENGINES)
def test_rows_are_limited(use, engine):
    use(engine, sql_max_rows=100)
    many = score(COUNT, f"SELECT a.id FROM {MANY}")
    assert many.value == 0 and "more than 100 rows" in many.reason


@pytest.mark.parametrize("engine", ENGINES)
def test_time_is_limited(use, engine):
    use(engine, sql_timeout_seconds=1)
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT 1 - i FROM n) SELECT count(*) FROM n"
    slow = {
        "postgres": "SELECT pg_sleep(60)",
        "clickhouse": "SELECT count() FROM numbers(1e13) WHERE sipHash64(number) = 1",
    }
    found = score(COUNT, slow.get(engine, endless))
    assert found.value == 0 and "stopped after 1 seconds" in found.reason


@pytest.mark.parametrize(
    ("engine", "sql"),
    [
        ("sqlite", "SELECT length(hex(zeroblob(400000000)))"),
        ("duckdb", "SELECT length(repeat('x', 900000000 + id)) FROM orders"),
        ("clickhouse", "SELECT length(groupArray(number)) FROM numbers(1e9)"),
    ],
)
def test_memory_is_limited(use, engine, sql):
    use(engine, sql_memory_mb=400)
    found = score(COUNT, sql)
    assert found.value == 0 and "memory" in found.reason.lower()
    assert score(COUNT, COUNT).value == 1


@pytest.mark.parametrize("engine", ENGINES)
def test_files_the_network_and_the_store_are_out_of_reach(use, engine, tmp_path, web):
    use(engine)
    (file := tmp_path / "private.csv").write_text(SECRET)
    (address, hits), out = web, tmp_path / "out"
    queries = {
        "sqlite": [f"ATTACH '{out}' AS other", f"VACUUM INTO '{out}'", f"SELECT load_extension('{file}')"],
        "duckdb": [
            f"SELECT content FROM read_text('{file}')",
            f"FROM '{file}'",
            f"SELECT * FROM glob('{tmp_path}/*')",
            f"SELECT * FROM read_csv('http://{address}/a.csv')",
            f"COPY orders TO '{out}'",
        ],
        "postgres": [
            "SELECT pg_read_file('PG_VERSION')",
            "SELECT ('PG_VERSION'::text).pg_read_file",
            "SELECT set_config('role', 'postgres', true)",
            "SELECT query_to_xml('SELECT 1', true, true, '')",
            "SELECT rolpassword FROM pg_authid",
            "WITH gone AS (DELETE FROM orders RETURNING 1) SELECT count(*) FROM gone",
            f"COPY orders TO '{out}'",
        ],
        "clickhouse": [
            f"SELECT file('{file}')",
            f"SELECT * APPLY file FROM (SELECT '{file}')",
            f"SELECT * FROM file('{file}', 'LineAsString')",
            f"SELECT * FROM '{file}'",
            f"SELECT * FROM `{file}`",
            f"SELECT * FROM url('http://{address}/', 'LineAsString')",
            f"SELECT * FROM `http://{address}/a.csv`",
            f"SELECT 1 IN url('http://{address}/', 'CSV', 'a Int8')",
            f"SELECT 1 INTO OUTFILE '{out}'",
            "SELECT payload FROM steplens.records",
            "SELECT payload FROM `steplens` . records",
            f"SELECT '{SECRET}' IN steplens.records",
            f"SELECT '{SECRET}' IN merge('steplens', 'records')",
            "SELECT * FROM merge('steplens', 'records')",
            "SELECT name FROM system.databases",
            "SELECT 1 SETTINGS readonly = 0",
        ],
    }
    for sql in queries[engine]:
        found = score(COUNT, sql)
        assert found.value == 0 and "agent's query failed" in found.reason, (sql, found)
    assert not hits and not out.exists()


def test_a_postgres_superuser_gives_up_its_rights(use):
    with pytest.raises(QueryFailed, match="permission denied"):
        run_query(DataSource(url=use("postgres")), "SELECT pg_read_file('PG_VERSION')", SqlSettings())


def test_the_store_cannot_be_named_as_a_source(use, clickhouse_url):
    use(clickhouse_url.replace("/default", "/steplens"))
    assert score("SELECT payload FROM records", "SELECT 1").state == "error"


def test_dates_decimals_and_zones_compare_by_value(use):
    for engine in ("duckdb", "postgres"):
        use(engine)
        reference = "SELECT DATE '2024-01-01', 1.50::DECIMAL(5, 2), true, TIMESTAMPTZ '2024-01-01 12:00+01', ARRAY[1]"
        sql = "SELECT TIMESTAMP '2024-01-01', 1.5::FLOAT8, 1, TIMESTAMPTZ '2024-01-01 11:00+00', ARRAY[1.0]"
        assert (found := score(reference, sql)).value == 1, found


@pytest.mark.parametrize(
    "url",
    [
        "sqlite:///{0}/no.db",
        "duckdb:///{0}/no.db",
        "sqlite:///{0}/text",
        "duckdb:///{0}/text",
        "postgresql://me:hunter2@127.0.0.1:{1}/shop",
        "clickhouse://me:hunter2@127.0.0.1:{1}/shop",
        "mysql://me:hunter2@127.0.0.1:{1}/shop",
    ],
)
def test_a_source_that_is_down_gives_no_score(use, url, tmp_path):
    (tmp_path / "text").write_text("not a database " * 100)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        use(url.format(tmp_path, closed.getsockname()[1]))
        found = score(COUNT, COUNT)
    assert found.state == "error" and "hunter2" not in found.reason
    assert "unavailable" in found.reason or "must start with" in found.reason


def test_the_source_is_chosen_by_the_set_then_by_the_case(monkeypatch, sqlite_url, duckdb_url):
    assert "STEPLENS_DATA_SOURCES" in score(COUNT, COUNT).reason
    sources = {"a": sqlite_url, "b": duckdb_url, "c": {"url": sqlite_url, "projects": ["finance"]}}
    monkeypatch.setenv("STEPLENS_DATA_SOURCES", json.dumps(sources))
    only_sqlite = "SELECT sqlite_version()"
    assert "names no `data_source`" in score(COUNT, COUNT).reason
    assert score(only_sqlite, only_sqlite, inputs={"data_product_id": "a"}).value == 1
    assert score(only_sqlite, only_sqlite, inputs={"data_product_id": "a"}, data_source="b").state == "error"
    assert score(COUNT, COUNT, data_source="c", project="finance").value == 1
    assert "no data source named 'c'" in score(COUNT, COUNT, data_source="c", project="other").reason


def test_the_best_of_the_agents_queries_counts(use):
    use("sqlite")
    assert score(COUNT, "SELECT oops", "SELECT count(id) FROM orders", "SELECT 1").value == 1
    assert "tables differ" in score(COUNT, "SELECT 1", "SELECT oops").reason
    assert (score(COUNT).value, score(COUNT).reason) == (0, "The agent did not call execute_query.")


def test_the_judge_is_asked_only_when_the_data_differ(use, model, judge):
    use("sqlite")
    assert score(COUNT, "SELECT 5", judge=judge).value == 1
    assert score(COUNT, "SELECT oops", judge=judge).value == 0
    assert not model.requests
    model.script({"reason": "Only a label is added.", "score": 1}, Failure(401))
    assert score(COUNT, "SELECT 'all', 5", judge=judge).value == 1
    assert '["all",5]' in model.requests[0].content and COUNT in model.requests[0].content
    down = score(COUNT, "SELECT 4", judge=judge)
    assert down.value is None and "expected 5, got 4" in down.reason


def test_threads_get_their_own_results(use):
    use("sqlite")
    with ThreadPoolExecutor(8) as pool:
        values = list(pool.map(lambda n: score(f"SELECT {n}", f"SELECT {n - n % 2}").value, range(40)))
    assert values == [1, 0] * 20
