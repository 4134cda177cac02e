"""What the release gate reads about the sessions of one version."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from steplens.schemas.comparison import CaseSide
from steplens.schemas.evaluations import ToolCall
from steplens.schemas.filters import Filter
from steplens.schemas.results import Rollup
from steplens.storage.conditions import Conditions
from steplens.storage.database import Database, integers
from steplens.storage.links import node_of
from steplens.storage.rows import INTERACTION_COLUMNS, read_interaction

SessionKey = tuple[str, str]
"""A project and a session id."""

_STEPS_SHOWN = 20


class VersionScores(NamedTuple):
    sessions: list[SessionKey]
    overall: Sequence[float | None]
    properties: dict[str, Sequence[float | None]]


class VersionSessions:
    def __init__(self, database: Database, wanted: Filter) -> None:
        self._database, self._conditions = database, Conditions()
        self._sessions = f"sessions FINAL WHERE {self._conditions.on_sessions(wanted)}"
        self._interactions = f"interactions FINAL WHERE {self._conditions.on_interactions(wanted)}"

    def scores(self) -> VersionScores:
        """Each session's score and its mean per property, the newest session first."""
        rows = self._query(f"SELECT project, session_id, score, means FROM {self._sessions} ORDER BY recency")
        names = {name for row in rows for name in row[3]}
        properties: dict[str, Sequence[float | None]] = {name: [row[3].get(name) for row in rows] for name in names}
        return VersionScores([(row[0], row[1]) for row in rows], [row[2] for row in rows], properties)

    def first_inputs(self) -> dict[SessionKey, int]:
        """A digest of each session's first input, where it has one."""
        rows = self._query(
            f"""SELECT project, session_id, sipHash64(project, trimBoth(texts[1])) FROM {self._interactions}
                AND position = 0 AND trimBoth(texts[1]) != ''"""
        )
        return {(project, session_id): digest for project, session_id, digest in rows}

    def evaluators(self) -> set[str]:
        """The releases of the offline evaluators that scored these sessions."""
        rows = self._query(f"SELECT DISTINCT JSONExtractRaw(document, 'evaluators') FROM {self._sessions}")
        return {row[0] for row in rows}

    def judges(self) -> set[tuple[str, int]]:
        """Of the current judge calls about these sessions: the model and prompt version, and the rubrics' digest."""
        rows = self._query(
            f"""SELECT DISTINCT argMax(
                    (concat(JSONExtractString(document, 'model'), ' ', JSONExtractRaw(document, 'prompt_version')),
                     sipHash64(JSONExtractRaw(document, 'instructions'))), stored_at)
                FROM judge_calls WHERE NOT failed
                    AND (project, session_id, version) IN (SELECT project, session_id, version FROM {self._sessions})
                GROUP BY project, session_id, interaction_id"""
        )
        return {tuple(row[0]) for row in rows}

    def with_missing_scores(self) -> int:
        """The sessions in which a score was due and is not there."""
        [(count,)] = self._query(
            f"""SELECT uniqExact(project, session_id) FROM {self._interactions}
                AND multiSearchAny(details, ['"error"', '"waiting"', '"over_budget"'])
                AND arrayExists(
                    each -> JSONExtractString(each.2, 'state') IN ('error', 'waiting', 'over_budget'),
                    JSONExtractKeysAndValuesRaw(details, 'scores'))"""
        )
        return int(count)

    def summaries(self, keys: Sequence[SessionKey]) -> list[tuple[str, CaseSide]]:
        """For each session its input, and its last calls and reply."""
        if not keys:
            return []
        nodes = integers(node_of(session_id) for _, session_id in keys)
        chosen = f"""(recency, project, session_id) IN
            (SELECT recency, project, session_id FROM placements WHERE node IN {nodes})"""
        found = {}
        for (document,) in self._query(f"SELECT document FROM {self._sessions} AND {chosen}"):
            rollup = Rollup.model_validate_json(document)
            fields = rollup.model_dump(include={"project", "session_id", "version", "reason", "first_failure"})
            found[rollup.project, rollup.session_id] = (rollup.input, CaseSide(**fields))
        last_steps = self._query(
            f"""SELECT {INTERACTION_COLUMNS} FROM {self._interactions} AND {chosen}
                ORDER BY position DESC LIMIT {_STEPS_SHOWN} BY project, session_id"""
        )
        for step in map(read_interaction, reversed(last_steps)):
            _, side = found.get((step.project, step.session_id), ("", CaseSide()))
            if step.type == "generation":
                side.output = step.output
            else:
                call = {"tool_name": step.tool_name or "", "args": step.arguments, "result": step.tool_response}
                side.tool_calls.append(ToolCall.model_construct(**call))
        # A session may have been deleted since its scores were read.
        return [found.get(key, ("", CaseSide(project=key[0], session_id=key[1]))) for key in keys]

    def _query(self, sql: str) -> Sequence[Sequence[Any]]:
        return self._database.query(sql, self._conditions.parameters)
