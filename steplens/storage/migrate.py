"""Applies the numbered files in `migrations/`.

Each statement can be run again, so a crash midway is harmless, and so are several processes that migrate at once.
"""

import re
from collections.abc import Iterator

from steplens.storage.cluster import Cluster
from steplens.storage.database import Database
from steplens.storage.formats import known_migrations, refuse_newer

_LEDGER = """
    CREATE TABLE IF NOT EXISTS migrations (number UInt32, applied_at DateTime DEFAULT now())
    ENGINE = ReplacingMergeTree ORDER BY number
"""
_TABLE_SETTINGS = {
    # Acknowledged means on disk, after a merge too. ClickHouse syncs nothing by default.
    "fsync_after_insert": 1,
    "fsync_part_directory": 1,
    "min_rows_to_fsync_after_merge": 1,
    # Merged parts are synced, so their sources need not be kept for the default eight minutes.
    "old_parts_lifetime": 1,
    "cleanup_delay_period": 1,
    "cleanup_delay_period_random_add": 1,
    "max_cleanup_delay_period": 5,
    "default_compression_codec": "'ZSTD(1)'",
    "index_granularity_bytes": 2**20,
}
# Column statistics cost every merge a pass over the texts, and no query here joins or reorders by them.
_EMBEDDED_TABLE_SETTINGS = {"auto_statistics_types": "''"}
# The HTTP client sends an insert again when its connection drops. Tables remember their last inserts to notice that.
_SERVER_TABLE_SETTINGS = {"non_replicated_deduplication_window": 1000}


def migrate(database: Database) -> None:
    _run(database, _LEDGER)
    applied = {number for (number,) in database.query("SELECT number FROM migrations")}
    refuse_newer(max(applied, default=0))
    for number, script in known_migrations().items():
        if number not in applied:
            _run(database, script)
            database.insert("migrations", {"number": "UInt32"}, [(number,)])


def rendered(script: str, cluster: Cluster | None, *, is_embedded: bool) -> Iterator[str]:
    settings = _TABLE_SETTINGS | (_EMBEDDED_TABLE_SETTINGS if is_embedded else _SERVER_TABLE_SETTINGS)
    listed = ", ".join(f"{name} = {value}" for name, value in settings.items())
    for statement in filter(None, map(str.strip, re.sub(r"--.*", "", script).split(";"))):
        if statement.startswith("CREATE TABLE"):
            statement += f", {listed}" if "SETTINGS" in statement else f" SETTINGS {listed}"
        yield from cluster.rendered(statement) if cluster else [statement]


def _run(database: Database, script: str) -> None:
    for statement in rendered(script, database.cluster, is_embedded=database.directory is not None):
        database.command(statement)
