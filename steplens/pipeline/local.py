"""Scores records in this process, with no store."""

import time
from collections.abc import Iterator, Sequence

from steplens.pipeline.derive import DEFAULT_RULES, scored_sessions
from steplens.schemas.records import Record
from steplens.schemas.results import EvaluatedSession
from steplens.schemas.scores import ScoringRules


def evaluate_records(records: Sequence[Record], rules: ScoringRules = DEFAULT_RULES) -> Iterator[EvaluatedSession]:
    """Score the sessions in one project's records, as if those arrived now and in this order."""
    for revision, record in enumerate(records, time.time_ns()):
        record.revision = revision
    for _, views in scored_sessions(records, rules):
        yield EvaluatedSession(**dict(views[-1].rollup), interactions=list(views[-1].interactions))
