"""Applies the numbered files in `migrations/`. Each statement can be run again, so a crash midway is harmless."""

import re
from importlib.resources import files

from steplens.schemas.errors import SteplensError
from steplens.storage.database import Database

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


def known_migrations() -> dict[int, str]:
    found = [file for file in (files("steplens.storage") / "migrations").iterdir() if file.name.endswith(".sql")]
    numbered = {int(file.name.partition("_")[0]): file.read_text(encoding="utf-8") for file in found}
    if len(numbered) != len(found):
        raise SteplensError("two migrations have the same number")
    return dict(sorted(numbered.items()))


def migrate(database: Database) -> None:
    known = known_migrations()
    database.command(_rendered(_LEDGER))
    applied = {number for (number,) in database.query("SELECT number FROM migrations")}
    if unknown := applied - known.keys():
        raise SteplensError(
            f"this data was written by a newer steplens (format {max(unknown)}; this one reads up to {max(known)}). "
            "Upgrade steplens to open it."
        )
    for number, script in known.items():
        if number not in applied:
            for statement in filter(str.strip, re.sub(r"--.*", "", script).split(";")):
                database.command(_rendered(statement))
            database.command(f"INSERT INTO migrations (number) VALUES ({number})")


def _rendered(statement: str) -> str:
    if not statement.lstrip().startswith("CREATE TABLE"):
        return statement
    settings = ", ".join(f"{name} = {value}" for name, value in _TABLE_SETTINGS.items())
    return f"{statement}, {settings}" if "SETTINGS" in statement else f"{statement} SETTINGS {settings}"
