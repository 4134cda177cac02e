"""Totals and means over many sessions. A figure never mixes sources."""

import math
from collections.abc import Sequence
from typing import Any

from steplens.schemas.filters import Filter, Grouping, StatsQuery
from steplens.schemas.results import DiagnosisStats, Mean, Rollup, SessionStats, Status, ToolStats
from steplens.storage.conditions import Conditions
from steplens.storage.database import Database
from steplens.storage.records import Records

MAX_GROUPS = 10_000
STARTED_AT = "toDateTime64(intDiv(-recency, 1000000000), 0, 'UTC')"
_GROUPS: dict[Grouping, str] = {
    "all": "'all'",
    "hour": f"toStartOfHour({STARTED_AT})",
    "day": f"toDate({STARTED_AT})",
    "week": f"toMonday({STARTED_AT})",
    "month": f"toStartOfMonth({STARTED_AT})",
    "version": "version",
    "environment": "environment",
    "project": "project",
}
_TALLY = """
    count(), countIf(verdict = 'good'), countIf(verdict = 'bad'), avg(score), count(score),
    avg(duration_ms), quantileTDigest(0.95)(duration_ms), count(duration_ms)
"""


class Statistics:
    def __init__(self, database: Database, records: Records) -> None:
        self._database = database
        self._records = records

    def status(self, project: str | None = None) -> Status:
        # Asked first: when it is 0, the totals that follow include everything acknowledged before.
        pending = self._records.pending(project)
        conditions = Conditions()
        [(sessions, interactions, spans, revision)] = self._database.recall(
            f"""SELECT count(), sum(interaction_count), sum(span_count), max(revision) FROM sessions FINAL
                WHERE {conditions.on_sessions(Filter(project=project))}""",
            conditions.parameters,
        )
        spans += self._records.pending_spans(project, after=revision) if pending else 0
        return Status(spans=spans, sessions=sessions, interactions=interactions, pending=pending)

    def sessions(self, query: StatsQuery) -> list[SessionStats]:
        """Periods in order of time; other groups in the order in which they first appeared."""
        conditions, query = Conditions(), _with_source(query)
        rows = self._database.recall(
            f"""SELECT {_GROUPS[query.group_by]} AS name, {_TALLY},
                    sumMap(mapApply((k, v) -> (toString(k), v * scored[k]), means)), sumMap(scored), sumMap(totals),
                    sum(interaction_count), sum(input_tokens), sum(output_tokens), sum(cost)
                FROM sessions FINAL WHERE {conditions.on_sessions(query)}
                GROUP BY name ORDER BY max(recency) LIMIT {MAX_GROUPS}""",
            conditions.parameters,
        )
        return [
            SessionStats(
                **_tally(row, query),
                sessions=row[1],
                **dict(zip(("interactions", "input_tokens", "output_tokens", "cost"), row[-4:], strict=True)),
            )
            for row in reversed(rows)
        ]

    def tools(self, wanted: Filter) -> list[ToolStats]:
        """The most used first."""
        conditions, wanted = Conditions(), _with_source(wanted)
        rows = self._database.recall(
            f"""SELECT tool_name, {_TALLY},
                    sumMap(mapApply((k, v) -> (toString(k), ifNull(v, 0)), values)),
                    sumMap(mapApply((k, v) -> (toString(k), toUInt64(v IS NOT NULL)), values)),
                    sumMap(mapApply((k, v) -> (toString(k), toUInt64(1)), values)), countIf(error)
                FROM interactions FINAL WHERE {conditions.on_interactions(wanted, type="tool_use")}
                GROUP BY tool_name ORDER BY count() DESC, tool_name LIMIT {MAX_GROUPS}""",
            conditions.parameters,
        )
        return [ToolStats(**_tally(row, wanted), calls=row[1], errors=row[-1]) for row in rows]

    def diagnoses(self, wanted: Filter) -> list[DiagnosisStats]:
        conditions = Conditions()
        rows = self._database.recall(
            f"""SELECT arrayJoin(diagnoses) AS code, count(), argMin(document, recency) FROM sessions FINAL
                WHERE {conditions.on_sessions(wanted)} GROUP BY code ORDER BY count() DESC, code""",
            conditions.parameters,
        )
        found = []
        for code, sessions, document in rows:
            newest = Rollup.model_validate_json(document)
            diagnosis = next(diagnosis for diagnosis in newest.diagnoses if diagnosis.code == code)
            found.append(DiagnosisStats(diagnosis=diagnosis, sessions=sessions, example=newest.session_id))
        return found


def _with_source[Wanted: Filter](wanted: Wanted) -> Wanted:
    return wanted.model_copy(update={"source": wanted.source or "offline"})


def _tally(row: Sequence[Any], wanted: Filter) -> dict[str, Any]:
    key, count, good, bad, mean, with_score, duration, p95, timed, sums, scored, totals = row[:12]
    return {
        "key": key if isinstance(key, str) else key.isoformat(),
        "source": wanted.source,
        "verdicts": {"good": good, "bad": bad, "unknown": count - good - bad},
        "score": Mean(mean=_figure(mean), scored=with_score, total=count),
        "scores": {
            name: Mean(
                mean=_figure(sums[name] / scored[name]) if scored[name] else None, scored=scored[name], total=total
            )
            for name, total in totals.items()
        },
        "mean_duration_ms": _figure(duration),
        "p95_duration_ms": _figure(p95),
        "timed": timed,
    }


def _figure(value: float | None) -> float | None:
    return None if value is None or math.isnan(value) else round(value, 6)
