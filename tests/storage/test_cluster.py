"""No cluster is run. ClickHouse parses every statement, and creates the tables on one node with a Keeper in memory."""

import json
import subprocess
import sys

import pytest

from steplens.schemas.errors import SteplensError
from steplens.storage.cluster import CLUSTER_SETTINGS, Cluster
from steplens.storage.formats import known_migrations
from steplens.storage.migrate import rendered
from tests.support.server import free_port

CLUSTER = Cluster("main", "lens")
CONFIG = """<clickhouse>
    <tcp_port>{port}</tcp_port>
    <zookeeper><implementation>testkeeper</implementation></zookeeper>
    <macros><shard>1</shard><replica>a</replica></macros>
    <remote_servers><main><shard><replica><host>127.0.0.1</host><port>{port}</port></replica></shard></main></remote_servers>
</clickhouse>"""
ENGINE = """
import chdb, json, os, sys
engine = chdb.connect("data?config-file=config.xml")
*statements, last = json.load(sys.stdin)
for statement in statements:
    engine.query(statement)
print(engine.query(last, "JSONEachRow"), flush=True)
os._exit(0)
"""


def statements_of(script):
    return list(rendered(script, CLUSTER, is_embedded=False))


def test_every_table_is_replicated_and_sharded_so_that_rows_meet_those_they_replace(tmp_path):
    statements = statements_of(";".join(known_migrations().values()))
    changes = statements_of("ALTER TABLE records ADD COLUMN IF NOT EXISTS note String")
    deletion = f"ALTER TABLE {CLUSTER.local('records')} DELETE WHERE project = 'p'"
    assert all(CLUSTER.clause in each for each in [*statements, *changes])
    script = [
        *(f"EXPLAIN AST {each}" for each in [*statements, *changes, deletion]),
        "CREATE DATABASE lens",
        # The embedded engine never activates a replica, so its tables are read-only and an ALTER can only be parsed.
        *(each.replace(CLUSTER.clause, "") for each in statements if each.startswith("CREATE")),
        *(f"SET {name} = {value!r}" for name, value in CLUSTER_SETTINGS.items()),
        "SELECT name, engine, engine_full, sorting_key FROM system.tables WHERE database = 'lens'",
    ]
    (tmp_path / "config.xml").write_text(CONFIG.format(port=free_port()))
    run = subprocess.run(
        [sys.executable, "-c", ENGINE], input=json.dumps(script), capture_output=True, text=True, cwd=tmp_path
    )
    assert run.returncode == 0, run.stderr
    tables = {row["name"]: row for row in map(json.loads, run.stdout.strip().splitlines())}

    distributed = {name: row for name, row in tables.items() if row["engine"] == "Distributed"}
    assert len(tables) == 2 * len(distributed) > 20
    assert len(changes) == 2
    assert "derived_at, deleted)" in tables["sessions_local"]["engine_full"]
    for name, row in distributed.items():
        local, columns = tables[f"{name}_local"], row["engine_full"].partition("cityHash64(")[2].rstrip(")").split(", ")
        assert local["engine"].startswith("Replicated")
        assert "fsync_after_insert = 1" in local["engine_full"]
        assert set(columns) <= ({"batch"} if name == "records" else set(local["sorting_key"].split(", ")))


def test_a_statement_of_another_kind_is_not_run_on_one_node_alone():
    with pytest.raises(SteplensError, match="cannot be rendered for a cluster"):
        statements_of("CREATE VIEW IF NOT EXISTS v AS SELECT 1")
