"""What the release gate reads about the sessions of two versions. Their rows lie together, so a query reads both."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from steplens.schemas.comparison import CaseSide, VersionsQuery
from steplens.schemas.evaluations import ToolCall
from steplens.schemas.filters import Filter
from steplens.schemas.results import Rollup
from steplens.storage.conditions import Conditions
from steplens.storage.database import Database, integers
from steplens.storage.rows import INTERACTION_COLUMNS, read_interaction

_STEPS_SHOWN = 20
_ID = "toInt64(sipHash64(project, session_id))"
# The last field of a rollup. Parsing the whole document would double the cost of the query.
_EVALUATORS = """splitByString('"evaluators":', document)[-1]"""


class SessionGroup(NamedTuple):
    """Sessions that have means for the same properties, as columns."""

    version: str
    properties: Sequence[str]
    evaluators: str
    """The release of the offline evaluators that scored them."""
    recencies: Sequence[int]
    ids: Sequence[int]
    """A digest of the project and the session id."""
    scores: Sequence[float]
    """NaN where there is none."""
    means: Sequence[float]
    """Session by session, one for each property."""
    partly_scored: int
    """How many have a property with no value, whether or not one was due."""


class Located(NamedTuple):
    version: str
    recency: int
    id: int


class VersionSessions:
    def __init__(self, database: Database, query: VersionsQuery) -> None:
        self._database, self._conditions = database, Conditions()
        wanted = Filter(**query.model_dump(include=set(Filter.model_fields)))
        versions = f"version IN ({self._conditions.bind(query.baseline)}, {self._conditions.bind(query.candidate)})"
        self._on_sessions = f"{self._conditions.on_sessions(wanted)} AND {versions}"
        self._on_interactions = f"{self._conditions.on_interactions(wanted)} AND {versions}"

    def scores(self) -> list[SessionGroup]:
        rows = self._query(
            f"""SELECT version, mapKeys(means) AS properties, {_EVALUATORS} AS evaluators, groupArray(recency),
                    groupArray({_ID}), groupArray(ifNull(score, nan)), groupArrayArray(mapValues(means)),
                    countIf(mapValues(scored) != mapValues(totals))
                FROM sessions FINAL WHERE {self._on_sessions} GROUP BY version, properties, evaluators"""
        )
        return [SessionGroup(*row) for row in rows]

    def first_inputs(self) -> dict[str, tuple[Sequence[int], Sequence[int]]]:
        """For each version, the ids of the sessions that have a first input, and a digest of each one's."""
        rows = self._query(
            f"""WITH trimBoth(texts[1]) AS input
                SELECT version, groupArray({_ID}), groupArray(toInt64(sipHash64(project, input)))
                FROM interactions FINAL PREWHERE position = 0 WHERE {self._on_interactions} AND input != ''
                GROUP BY version"""
        )
        return {version: (ids, digests) for version, ids, digests in rows}

    def judges(self, version: str) -> set[tuple[str, int]]:
        """Of the current judge calls about its sessions: the model and prompt version, and the rubrics' digest."""
        rows = self._database.query(
            f"""SELECT DISTINCT argMax(
                    (concat(JSONExtractString(document, 'model'), ' ', JSONExtractRaw(document, 'prompt_version')),
                     sipHash64(JSONExtractRaw(document, 'instructions'))), stored_at)
                FROM judge_calls WHERE NOT failed AND (project, session_id, version) IN (
                    SELECT project, session_id, version FROM sessions FINAL
                    WHERE {self._on_sessions} AND version = {self._conditions.bind(version)})
                GROUP BY project, session_id, interaction_id""",
            self._conditions.parameters,
        )
        return {tuple(row[0]) for row in rows}

    def with_missing_scores(self) -> dict[str, int]:
        """For each version, the sessions in which a score was due and is not there."""
        rows = self._query(
            f"""SELECT version, uniqExact(project, session_id) FROM interactions FINAL WHERE {self._on_interactions}
                AND multiSearchAny(details, ['"error"', '"waiting"', '"over_budget"'])
                AND arrayExists(
                    each -> JSONExtractString(each.2, 'state') IN ('error', 'waiting', 'over_budget'),
                    JSONExtractKeysAndValuesRaw(details, 'scores'))
                GROUP BY version"""
        )
        return {row[0]: row[1] for row in rows}

    def summaries(self, sessions: Collection[Located]) -> dict[Located, tuple[str, CaseSide]]:
        """For each session that is still there its input, and its last calls and reply."""
        if not sessions:
            return {}
        located = f"version, recency, {_ID}"
        chosen = f"""PREWHERE recency IN {integers(each.recency for each in sessions)}
            AND {_ID} IN {integers(each.id for each in sessions)}"""
        rollups = self._query(f"SELECT ({located}), document FROM sessions FINAL {chosen} WHERE {self._on_sessions}")
        found = {}
        for key, document in rollups:
            rollup = Rollup.model_validate_json(document)
            fields = rollup.model_dump(include={"project", "session_id", "version", "reason", "first_failure"})
            found[Located(*key)] = (rollup.input, CaseSide(**fields))
        last_steps = self._query(
            f"""SELECT ({located}), {INTERACTION_COLUMNS} FROM interactions FINAL {chosen} WHERE {self._on_interactions}
                ORDER BY position DESC LIMIT {_STEPS_SHOWN} BY {located}"""
        )
        for key, *columns in reversed(last_steps):
            step, (_, side) = read_interaction(columns), found.get(Located(*key), ("", CaseSide()))
            if step.type == "generation":
                side.output = step.output
            else:
                call = {"tool_name": step.tool_name or "", "args": step.arguments, "result": step.tool_response}
                side.tool_calls.append(ToolCall.model_construct(**call))
        return found

    def _query(self, sql: str) -> Sequence[Sequence[Any]]:
        return self._database.recall(sql, self._conditions.parameters)
