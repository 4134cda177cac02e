"""Scores the records of whole files, with no store."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from itertools import chain
from typing import NamedTuple

from steplens.ingest.assembly import names_in
from steplens.pipeline.local import evaluate_records
from steplens.pipeline.processes import scoring_executor
from steplens.schemas.errors import Unavailable
from steplens.schemas.records import Record
from steplens.schemas.results import EvaluatedSession

# Work is counted in steps: a span, or this much of a logged session. Each takes about 0.3 ms to score.
_STEP_BYTES = 500
_STEPS_PER_PROCESS = 7500
"""About twice the time that a process takes to start."""
_STEPS_PER_TASK = 300


class Unscored(NamedTuple):
    key: str
    """A session or trace id."""
    cause: str


def score_records(records: Sequence[Record], most_processes: int) -> Iterator[EvaluatedSession | Unscored]:
    """The sessions that a server would make of these records, in order of first appearance.

    As on a server, one that cannot be scored holds up no other.
    """
    groups = list(_connected(records))
    steps = sum(record.span_count or 1 + len(record.payload) // _STEP_BYTES for record in records)
    if (processes := min(most_processes, steps // _STEPS_PER_PROCESS, len(groups))) < 2:
        yield from chain.from_iterable(map(_score, groups))
        return
    with scoring_executor(processes) as pool:
        try:
            for scored in pool.map(_score, groups, chunksize=1 + len(groups) * _STEPS_PER_TASK // steps):
                yield from scored
        except BrokenExecutor:
            raise Unavailable("a scoring process died, perhaps for want of memory; try --processes 1") from None


def _score(group: list[Record]) -> list[EvaluatedSession | Unscored]:
    scored: list[EvaluatedSession | Unscored] = []
    try:
        scored += evaluate_records(group)
    except Exception as error:
        scored.append(Unscored(group[0].key, repr(error)))
    return scored


def _connected(records: Sequence[Record]) -> Iterator[list[Record]]:
    """Records that share a name belong together."""
    names = [[(record.project, name) for name in names_in(record)] for record in records]
    bearers = defaultdict(list)
    for place, own in enumerate(names):
        for name in own:
            bearers[name].append(place)
    for own in names:
        group: set[int] = set()
        frontier = list(own)
        while frontier:
            for place in bearers.pop(frontier.pop(), ()):
                if place not in group:
                    group.add(place)
                    frontier += names[place]
        if group:
            yield [records[place] for place in sorted(group)]
