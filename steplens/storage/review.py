"""The steps that most need a person's label, and those that have one."""

from typing import NamedTuple

from steplens.schemas.filters import Filter
from steplens.schemas.results import Rollup, ScoredInteraction
from steplens.schemas.scores import DEFAULT_THRESHOLD, ScoringRules, Source
from steplens.storage.conditions import SESSION_KEY, Conditions
from steplens.storage.database import Database
from steplens.storage.rows import INTERACTION_COLUMNS, read_interaction
from steplens.storage.steps import STEP_DIGEST, STEP_KEY, steps_at

MOST_LABELS = 2000


class Doubt(NamedTuple):
    step: ScoredInteraction
    disputed: bool
    """The offline verdict and the judge's differ."""


def review_queue(database: Database, wanted: Filter, rules: ScoringRules, limit: int, skip: int = 0) -> list[Doubt]:
    """Scored steps with no label: the disputed ones, then those whose weakest property is nearest its threshold.

    Steps with the same tool, faults and margin take turns with the others. A labelled one has had its turn.
    """
    conditions = Conditions()

    def decided_by(source: Source) -> str:
        where = conditions.on_interactions(Filter(project=wanted.project, source=source))
        return f"FROM interactions FINAL WHERE {where} AND verdict != 'unknown'"

    own = [f"k = {conditions.bind(name)}, {conditions.bind(float(value))}" for name, value in rules.thresholds.items()]
    threshold = f"multiIf({', '.join(own)}, {DEFAULT_THRESHOLD})" if own else DEFAULT_THRESHOLD
    deciding = " AND ".join(["v IS NOT NULL", *(f"k != {conditions.bind(name)}" for name in rules.ignored_properties)])
    margins = (
        f"arrayMap((k, v) -> if({deciding}, assumeNotNull(v) - {threshold}, 1), mapKeys(values), mapValues(values))"
    )
    rows = database.recall(
        f"""SELECT recency, digest, disputed FROM (
                SELECT recency, {STEP_DIGEST} AS digest, round(abs(arrayMin({margins})), 2) AS margin,
                    ({STEP_KEY}) IN (SELECT {STEP_KEY} {decided_by("offline")} AND ({STEP_KEY}, verdict = 'good')
                        IN (SELECT {STEP_KEY}, verdict = 'bad' {decided_by("judge")})) AS disputed,
                    ({STEP_KEY}) IN (SELECT {STEP_KEY} {decided_by("user")}) AS has_label,
                    row_number() OVER (
                        PARTITION BY cityHash64(disputed, tool_name, faults, margin) ORDER BY recency, digest) AS turn
                FROM interactions FINAL WHERE {conditions.on_interactions(wanted)} AND score IS NOT NULL)
            WHERE NOT has_label
            ORDER BY disputed DESC, turn, margin, recency, digest LIMIT {limit:d} OFFSET {skip:d}""",
        conditions.parameters,
    )
    steps = steps_at(database, [(row[0], row[1]) for row in rows], wanted)
    return [Doubt(step, bool(row[2])) for row in rows if (step := steps.get((row[0], row[1])))]


def labelled(database: Database, wanted: Filter, source: Source) -> tuple[list[ScoredInteraction], list[Rollup]]:
    """The newest steps and sessions that people labelled, as this source scored them."""
    conditions = Conditions()
    people, scored = (wanted.model_copy(update={"source": name}) for name in ("user", source))

    def among_labelled(table: str, key: str, where: str) -> str:
        return f"""({key}) IN (SELECT {key} FROM {table} FINAL WHERE {where} AND verdict != 'unknown'
            ORDER BY {key} LIMIT {MOST_LABELS})"""

    steps = database.query(
        f"""SELECT {INTERACTION_COLUMNS} FROM interactions FINAL WHERE {conditions.on_interactions(scored)}
            AND {among_labelled("interactions", STEP_KEY, conditions.on_interactions(people))}""",
        conditions.parameters,
    )
    sessions = database.query(
        f"""SELECT document FROM sessions FINAL WHERE {conditions.on_sessions(scored)}
            AND {among_labelled("sessions", SESSION_KEY, conditions.on_sessions(people))}""",
        conditions.parameters,
    )
    return list(map(read_interaction, steps)), [Rollup.model_validate_json(row[0]) for row in sessions]
