"""Offline scoring on one core, by the length of a session."""

import time
from collections.abc import Iterator

from benchmarks.measuring import print_table
from benchmarks.sessions import support_session
from steplens.ingest.intake import check_session, session_record
from steplens.pipeline.local import evaluate_records

_INTERACTIONS = 20_000


def _rows() -> Iterator[list[object]]:
    list(evaluate_records([session_record(check_session(support_session(0, 10)))]))  # loads the models
    for length in (10, 100, 1000, 10_000):
        sessions = (support_session(length + number, length) for number in range(_INTERACTIONS // length))
        records = [session_record(check_session(session)) for session in sessions]
        started = time.process_time()
        scored = sum(session.interaction_count for record in records for session in evaluate_records([record]))
        yield [length, scored / (time.process_time() - started)]


def main() -> None:
    print_table("Offline scoring", ["Interactions in a session", "Interactions per CPU second"], _rows())
