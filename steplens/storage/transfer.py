"""Reads for many sessions at once, as import and export need them."""

from collections.abc import Sequence
from zlib import crc32

from steplens.schemas.records import Record
from steplens.schemas.results import Rollup, ScoredInteraction
from steplens.schemas.scores import Source
from steplens.schemas.session import SessionKey
from steplens.storage.conditions import Conditions
from steplens.storage.database import Database, integers
from steplens.storage.links import node_of
from steplens.storage.rows import INTERACTION_COLUMNS, read_interaction


def stored_digests(database: Database, records: Sequence[Record]) -> set[tuple[str, str]]:
    """The project and digest of what is stored under the keys of these records."""
    keys = {record.key for record in records}
    # Links find the records that are derived, and the rest lie after the watermark.
    rows = database.query(
        f"""SELECT project, lower(hex(substring(SHA256(payload), 1, 16))) FROM records
            PREWHERE CRC32(key) IN {integers(crc32(key.encode()) for key in keys)}
            WHERE revision >= (SELECT max(watermark) FROM settled)
               OR revision IN (SELECT revision FROM links WHERE node IN {integers(map(node_of, keys))})"""
    )
    return {(project, digest) for project, digest in rows}


def interactions_of(
    database: Database, rollups: Sequence[Rollup], source: Source | None
) -> dict[SessionKey, list[ScoredInteraction]]:
    conditions = Conditions()
    view = conditions.equal(view=source)[0] if source else "shown"
    nodes = integers(node_of(rollup.session_id) for rollup in rollups)
    rows = database.query(
        f"""SELECT {INTERACTION_COLUMNS} FROM interactions FINAL
            WHERE (recency, project, session_id) IN
                (SELECT recency, project, session_id FROM placements WHERE node IN {nodes})
            AND {view}""",
        conditions.parameters,
    )
    found: dict[SessionKey, list[ScoredInteraction]] = {SessionKey.of(rollup): [] for rollup in rollups}
    for row in sorted((row for row in rows if row[:3] in found), key=lambda row: row[3]):
        found[SessionKey(*row[:3])].append(read_interaction(row))
    return found
