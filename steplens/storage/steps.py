"""Fetches steps whose keys another query found, so that the search itself reads no text."""

from collections.abc import Collection

from steplens.schemas.filters import Filter
from steplens.schemas.results import ScoredInteraction
from steplens.storage.conditions import SESSION_KEY, Conditions
from steplens.storage.database import Database, integers
from steplens.storage.rows import INTERACTION_COLUMNS, read_interaction

STEP_KEY = f"{SESSION_KEY}, position"
STEP_DIGEST = f"sipHash64({STEP_KEY})"
StepKey = tuple[int, int]
"""A step's `recency`, by which the table is sorted, and its STEP_DIGEST."""


def steps_at(database: Database, keys: Collection[StepKey], wanted: Filter) -> dict[StepKey, ScoredInteraction]:
    """As the filter's source scored them."""
    if not keys:
        return {}
    conditions = Conditions()
    rows = database.recall(
        f"""SELECT recency, {STEP_DIGEST}, {INTERACTION_COLUMNS} FROM interactions FINAL
            PREWHERE recency IN {integers({recency for recency, _ in keys})}
                AND {STEP_DIGEST} IN {integers(digest for _, digest in keys)}
            WHERE {conditions.on_interactions(Filter(project=wanted.project, source=wanted.source))}""",
        conditions.parameters,
    )
    return {(row[0], row[1]): read_interaction(row[2:]) for row in rows}
