"""The faults of bad steps, grouped by cause and ranked by the sessions that they hurt."""

from collections.abc import Sequence
from typing import Any

from steplens.schemas.failures import FailureExample, FailureGroup, FailureQuery
from steplens.schemas.filters import Filter
from steplens.schemas.results import Page, ScoredInteraction
from steplens.schemas.times import from_ns
from steplens.storage.conditions import SESSION_KEY, Conditions
from steplens.storage.database import Database
from steplens.storage.statistics import STARTED_AT
from steplens.storage.steps import STEP_DIGEST, steps_at

Cause = tuple[str, str, str]

_EXAMPLES = 3
_CAUSE = "tuple(toString(found.fault), toString(tool_name), found.argument)"
_FIRST = "argMax(tuple(toString(version), recency), recency)"
_TIME_AND_VERSION = ("since", "until", "version")


def failure_groups(database: Database, query: FailureQuery) -> Page[FailureGroup]:
    conditions, start = Conditions(), int(query.cursor or 0)
    ended_badly = Filter(**query.model_dump(include={"project", "source", *_TIME_AND_VERSION}), verdict="bad")
    rows = database.recall(
        f"""SELECT cause, groupUniqArrayArray(properties), count() AS hurt,
                countIf(({SESSION_KEY}) IN (
                    SELECT {SESSION_KEY} FROM sessions FINAL WHERE {conditions.on_sessions(ended_badly)})) AS lost,
                sum(steps), sumMap(map(toString(version), toUInt64(1))),
                sumMap(map(toInt64(toDateTime(dateTrunc('{query.trend_by}', {STARTED_AT}), 'UTC')), toUInt64(1))),
                min(recency), {_FIRST}, groupArraySorted({_EXAMPLES})((recency, earliest))
            FROM (
                SELECT {_CAUSE} AS cause, {SESSION_KEY}, groupUniqArray(toString(found.property)) AS properties,
                    uniqExact(position) AS steps, argMin({STEP_DIGEST}, position) AS earliest
                FROM {_faults(conditions, query)} GROUP BY cause, {SESSION_KEY})
            GROUP BY cause ORDER BY hurt DESC, lost DESC, cause LIMIT {query.limit + 1:d} OFFSET {start:d}""",
        conditions.parameters,
    )
    shown = rows[: query.limit]
    steps = steps_at(database, [key for row in shown for key in row[-1]], query)
    origins = _origins(database, query) if shown else {}
    groups = [_group(row, origins, [steps[key] for key in row[-1] if key in steps]) for row in shown]
    return Page[FailureGroup](items=groups, next_cursor=str(start + query.limit) if len(rows) > len(shown) else None)


def _faults(conditions: Conditions, wanted: Filter) -> str:
    """A row for each fault of each bad step."""
    own = conditions.equal(**{"found.fault": wanted.fault, "found.argument": wanted.argument})
    return f"""(SELECT {SESSION_KEY}, position, tool_name, faults FROM interactions FINAL
        WHERE {conditions.on_interactions(wanted)} AND verdict = 'bad')
        ARRAY JOIN faults AS found WHERE {" AND ".join(own) or "true"}"""


def _origins(database: Database, wanted: Filter) -> dict[Cause, tuple[str, int]]:
    """Where each cause first appeared, when the filter could hide that."""
    if all(getattr(wanted, name) is None for name in _TIME_AND_VERSION):
        return {}
    conditions, always = Conditions(), wanted.model_copy(update=dict.fromkeys(_TIME_AND_VERSION))
    sql = f"SELECT {_CAUSE} AS cause, {_FIRST} FROM {_faults(conditions, always)} GROUP BY cause"
    return {row[0]: row[1] for row in database.recall(sql, conditions.parameters)}


def _group(row: Sequence[Any], origins: dict[Cause, tuple[str, int]], steps: list[ScoredInteraction]) -> FailureGroup:
    cause, properties, sessions, bad_sessions, count, versions, trend, newest, first, _ = row
    (fault, tool, argument), (first_version, oldest) = cause, origins.get(cause, first)
    return FailureGroup(
        fault=fault,
        tool=tool,
        argument=argument,
        properties=sorted(properties),
        sessions=sessions,
        bad_sessions=bad_sessions,
        steps=count,
        versions=versions,
        trend={from_ns(second * 10**9): number for second, number in sorted(trend.items())},
        first_version=first_version,
        first_seen=from_ns(-oldest),
        last_seen=from_ns(-newest),
        examples=[_example(step, fault) for step in steps],
    )


def _example(step: ScoredInteraction, fault: str) -> FailureExample:
    return FailureExample(
        **step.model_dump(include={"project", "session_id", "version", "position"}),
        interaction_id=step.id,
        reason=next((score.reason for score in step.scores.values() if score.fault == fault), ""),
    )
