"""From raw records to table rows. Every way of running the work calls `derive`."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from steplens.evaluators.report import evaluate
from steplens.ingest.assembly import assemble, names_in
from steplens.schemas.feedback import Feedback
from steplens.schemas.records import Record
from steplens.schemas.results import SessionView
from steplens.schemas.scores import ScoringRules
from steplens.schemas.session import Diagnosis, Session
from steplens.storage.rows import Rows

log = logging.getLogger(__name__)
DEFAULT_RULES = ScoringRules()


@dataclass(slots=True)
class Job:
    groups: list[list[Record]]
    """Each holds every record, in order of arrival, of some sessions that share traces."""
    rules: Mapping[str, ScoringRules]
    derived_at: int


def derive(job: Job) -> Rows:
    rows = Rows(job.derived_at)
    for records in job.groups:
        try:
            for session, views in scored_sessions(records, job.rules.get(records[0].project, DEFAULT_RULES)):
                rows.add(views, session.start_ns, records[-1].revision)
        except Exception as error:
            log.exception("could not derive %s", records[0].key)
            add_failure(rows, records, f"{type(error).__name__}: {error}")
    return rows


def scored_sessions(records: Sequence[Record], rules: ScoringRules) -> Iterator[tuple[Session, list[SessionView]]]:
    feedback = [Feedback.model_validate_json(record.payload) for record in records if record.kind == "feedback"]
    for session in assemble(records):
        yield session, evaluate(session, feedback, rules)


def add_failure(rows: Rows, records: Sequence[Record], cause: str) -> None:
    """Stand in for sessions that cannot be derived, so that they are seen and hold nothing else up."""
    problem = f"steplens could not score this session ({cause[:300]})."
    diagnosis = Diagnosis(
        "scoring_failed", problem, "Its raw data is kept. Run `steplens rescore` once the cause is fixed."
    )
    names = Counter(name for record in records for name in (names_in(record) - {record.key} or {record.key}))
    start, spans = records[0].revision, sum(record.span_count for record in records)
    session = Session(session_id=names.most_common(1)[0][0], project=records[0].project, diagnoses=[diagnosis])
    session.start_ns, session.end_ns, session.span_count = start, start, spans
    views = evaluate(session, (), DEFAULT_RULES)
    views[0].rollup.reason = problem
    rows.add(views, start, records[-1].revision)
