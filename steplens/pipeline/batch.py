"""Scores the records of whole files, with no store."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from steplens.ingest.assembly import names_in
from steplens.pipeline.local import evaluate_records
from steplens.schemas.records import Record
from steplens.schemas.results import EvaluatedSession


def score_records(records: Sequence[Record], failed: Callable[[str, Exception], None]) -> Iterator[EvaluatedSession]:
    """The sessions that a server would make of these records, in order of first appearance.

    As on a server, one that cannot be scored holds up no other. `failed` is given its session or trace id.
    """
    for group in _connected(records):
        try:
            yield from evaluate_records(group)
        except Exception as error:
            failed(group[0].key, error)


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
