"""The cases of evaluation sets, and the results of runs."""

import secrets
from collections.abc import Iterable, Sequence
from typing import Any
from uuid import UUID

from steplens.schemas.evaluations import Case, CaseContent, CaseOutcome, CaseResult, Run
from steplens.storage.clock import Clock
from steplens.storage.conditions import Conditions
from steplens.storage.database import Database
from steplens.storage.links import node_of

_CASE_COLUMNS = {
    "project": "String",
    "set_id": "String",
    "id": "String",
    "changed_at": "UInt64",
    "deleted": "UInt8",
    "content_key": "String",
    "document": "String",
}
_RESULT_COLUMNS = {
    "project": "String",
    "run_id": "String",
    "number": "UInt32",
    "session_id": "String",
    "node": "UInt64",
    "failed": "Bool",
    "execution_time": "Float64",
    "scores": "Map(String, Nullable(Float64))",
    "missing": "Map(String, String)",
    "document": "String",
}
_MEANS = "mapApply((k, v) -> (toString(k), if(mapContains(means, k), means[k], NULL)), totals)"
_OF_RUN = "case_results FINAL WHERE project = {project:String} AND run_id = {id:String}"
_clock = Clock()


def new_cases(contents: Sequence[CaseContent]) -> list[Case]:
    """With ids that sort in this order, and after all earlier ones."""
    noise = secrets.randbits(64)
    return [
        Case.model_construct(**dict(content), id=str(UUID(int=time << 64 | noise)))
        for time, content in enumerate(contents, _clock.take(len(contents)))
    ]


class Cases:
    def __init__(self, database: Database) -> None:
        self._database = database

    def change(self, project: str, set_id: str, put: Iterable[Case] = (), delete: Iterable[str] = ()) -> None:
        now = _clock.take()
        rows = [(project, set_id, case.id, now, 0, case.content_key(), case.model_dump_json()) for case in put]
        rows += [(project, set_id, case_id, now, 1, "", "") for case_id in delete]
        self._database.insert("evaluation_cases", _CASE_COLUMNS, rows)

    def find(self, project: str, set_id: str, limit: int, *, id: str | None = None, after: str = "") -> list[Case]:
        rows = self._select("document", project, set_id, id, after, f"LIMIT {limit:d}")
        return [Case.model_validate_json(document) for (document,) in rows]

    def content_keys(self, project: str, set_id: str) -> dict[str, str]:
        """By case id."""
        return {row[0]: row[1] for row in self._select("id, content_key", project, set_id)}

    def count(self, project: str, set_id: str) -> int:
        return len(self._select("deleted", project, set_id))

    def _select(
        self, columns: str, project: str, set_id: str, id: str | None = None, after: str = "", limit: str = ""
    ) -> Sequence[Sequence[Any]]:
        conditions = Conditions()
        where = " AND ".join(
            [*conditions.equal(project=project, set_id=set_id, id=id), f"id > {conditions.bind(after)}"]
        )
        sql = f"SELECT {columns} FROM evaluation_cases FINAL WHERE {where} ORDER BY project, set_id, id {limit}"
        return self._database.query(sql, conditions.parameters)


class CaseResults:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, run: Run, results: Iterable[CaseResult]) -> None:
        rows = [
            (
                *(run.project, run.id, each.number, each.session_id, node_of(each.session_id)),
                *each.outcome(),
                each.model_dump_json(),
            )
            for each in results
        ]
        self._database.insert("case_results", _RESULT_COLUMNS, rows)

    def numbers(self, run: Run) -> set[int]:
        return {number for (number,) in self._query(run, f"SELECT number FROM {_OF_RUN}")}

    def count(self, run: Run) -> int:
        return int(self._query(run, f"SELECT count() FROM {_OF_RUN}")[0][0])

    def between(self, run: Run, start: int, end: int) -> list[CaseResult]:
        """Those numbered from `start` up to `end`, each with the present offline scores of its session."""
        source = f"{_OF_RUN} AND number >= {start:d} AND number < {end:d}"
        evaluators = "JSONExtract(document, 'evaluators', 'Map(String, UInt32)')"
        sessions = {name: rest for name, *rest in self._sessions(run, f"session_id, {_MEANS}, {evaluators}", source)}
        rows = self._query(run, f"SELECT document FROM {source} ORDER BY number")
        results = [CaseResult.model_validate_json(document) for (document,) in rows]
        for result in results:
            result.properties, result.evaluators = sessions.get(result.session_id, ({}, {}))
        return results

    def outcomes(self, run: Run) -> list[CaseOutcome]:
        rows = self._query(run, f"SELECT {', '.join(CaseOutcome._fields)} FROM {_OF_RUN} ORDER BY number")
        return [CaseOutcome(*row) for row in rows]

    def properties(self, run: Run) -> list[dict[str, float | None]]:
        """The mean of each offline property, for each of the run's sessions that is scored."""
        return [means for (means,) in self._sessions(run, _MEANS, _OF_RUN)]

    def scored_sessions(self, run: Run) -> int:
        return int(self._sessions(run, "count()", _OF_RUN)[0][0])

    def _sessions(self, run: Run, columns: str, results: str) -> Sequence[Sequence[Any]]:
        return self._query(run, f"SELECT {columns} FROM {_sessions_of(results)}")

    def _query(self, run: Run, sql: str) -> Sequence[Sequence[Any]]:
        return self._database.query(sql, {"project": run.project, "id": run.id})


def _sessions_of(results: str) -> str:
    return f"""sessions FINAL
        WHERE recency IN (SELECT recency FROM placements WHERE node IN (SELECT node FROM {results}))
            AND project = {{project:String}} AND view = 'offline'
            AND session_id IN (SELECT session_id FROM {results})"""
