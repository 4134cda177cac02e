"""Offline scores in equal windows of time, for telling a change from noise."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import NamedTuple

from steplens.schemas.filters import Filter
from steplens.schemas.times import to_ns
from steplens.storage.conditions import Conditions
from steplens.storage.database import Database


class Window(NamedTuple):
    age: int
    """0 for the newest window, 1 for the one before it, and so on."""
    sessions: int
    """Those with a score."""
    mean: float
    variance: float


def score_windows(
    database: Database, since: datetime, until: datetime, length: timedelta
) -> dict[tuple[str, str], list[Window]]:
    """By project and environment, the newest first. Empty windows are left out."""
    conditions = Conditions()
    age = f"intDiv({to_ns(until):d} + recency, {int(length.total_seconds() * 1e9):d})"
    rows = database.query(
        f"""SELECT project, environment, {age} AS age, count(), avg(score), varPopStable(score)
            FROM sessions FINAL
            WHERE {conditions.on_sessions(Filter(since=since, until=until, source="offline"))} AND score IS NOT NULL
            GROUP BY project, environment, age ORDER BY age""",
        conditions.parameters,
    )
    found = defaultdict(list)
    for project, environment, *window in rows:
        found[project, environment].append(Window(*window))
    return found
