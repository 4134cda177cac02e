"""What there is to choose from: projects, and the values of filters."""

from datetime import datetime
from typing import NamedTuple

from steplens.schemas.filters import Filter
from steplens.schemas.times import from_ns
from steplens.storage.conditions import Conditions
from steplens.storage.database import Database

_MOST = 200


class Facets(NamedTuple):
    sessions: int
    earliest: datetime
    latest: datetime
    versions: list[str]
    """The one that appeared last comes first."""
    environments: list[str]
    tools: list[str]
    faults: list[str]


def facets(database: Database, project: str | None) -> Facets:
    conditions = Conditions()
    [(count, oldest, newest, (versions, firsts), *others)] = database.recall(
        f"""SELECT count(), max(recency), min(recency), maxMap([toString(version)], [recency]),
                groupUniqArray({_MOST})(environment), groupUniqArrayArray({_MOST})(tools),
                groupUniqArrayArray({_MOST})(faults)
            FROM sessions FINAL WHERE {conditions.on_sessions(Filter(project=project))}""",
        conditions.parameters,
    )
    by_age = [version for _, version in sorted(zip(firsts, versions, strict=True))]
    return Facets(count, from_ns(-oldest), from_ns(-newest), by_age[:_MOST], *map(sorted, others))


def projects(database: Database, only: str | None) -> dict[str, int]:
    """Each project that has sessions or documents, such as agents, with its count of sessions."""
    conditions = Conditions()
    rows = database.query(
        f"""SELECT project, sum(counted) FROM (
                SELECT project, 1 AS counted FROM sessions FINAL WHERE shown
                UNION ALL SELECT project, 0 FROM documents FINAL WHERE project != '')
            WHERE {" AND ".join(conditions.equal(project=only)) or "true"} GROUP BY project ORDER BY project""",
        conditions.parameters,
    )
    return {row[0]: row[1] for row in rows}
