"""Compares two versions of an agent by their logged sessions. A session counts once, however many steps it has."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from steplens.experiments.gate.decision import OVERALL, choose, decide, differences
from steplens.experiments.gate.samples import Integers, Measure, Sample, worse_cases
from steplens.experiments.gate.statistics import Floats
from steplens.schemas.comparison import Comparison, GateOptions, Pairing, Side, VersionsQuery, WorseCase
from steplens.schemas.errors import NotFound
from steplens.storage.store import Store
from steplens.storage.versions import Located, SessionGroup, VersionSessions

MIN_PAIRED = 0.9
"""Pairs speak for a version only when they cover this share of the smaller side's sessions."""


class _Version:
    """Its sessions as columns, the newest first."""

    def __init__(self, name: str, groups: Sequence[SessionGroup], query: VersionsQuery) -> None:
        if not (groups := [group for group in groups if group.version == name]):
            raise NotFound(f"no session of version {name!r} has {query.source} scores")
        self.name = name
        self.evaluators = {group.evaluators for group in groups}
        self.partly_scored = sum(group.partly_scored for group in groups)
        recencies = np.concatenate([np.array(group.recencies, np.int64) for group in groups])
        ids = np.concatenate([np.array(group.ids, np.int64) for group in groups])
        order = np.lexsort((ids, recencies))
        self.recencies, self.ids, self.size = recencies[order], ids[order], len(order)
        self.cases: Integers = self.ids
        columns: dict[str, Floats] = defaultdict(lambda: np.full(self.size, np.nan))
        start = 0
        for group in groups:
            rows = slice(start, start := start + len(group.ids))
            means = np.reshape(group.means, (len(group.ids), len(group.properties))).T
            for score, values in zip(group.properties, means, strict=True):
                columns[score][rows] = values
            columns[OVERALL][rows] = group.scores
        self._values = {score: values[order] for score, values in columns.items()}
        self.score_names = set(columns)

    def values(self, name: str) -> Floats:
        return self._values.get(name, np.full(self.size, np.nan))

    def sample(self, name: str) -> Sample:
        return Sample(self.cases, self.values(name))

    def side(self) -> Side:
        return Side(id=self.name, name=self.name, sessions=self.size)

    def extreme(self, case: int, name: str, sign: int) -> Located:
        """The case's session with the highest such score, or with a sign of -1 the lowest."""
        members = np.flatnonzero(self.cases == case)
        place = members[np.nanargmax(sign * self.values(name)[members])]
        return Located(self.name, int(self.recencies[place]), int(self.ids[place]))


def compare_versions(store: Store, query: VersionsQuery) -> Comparison:
    stored = VersionSessions(store.database, query)
    groups = stored.scores()
    before, after = _Version(query.baseline, groups, query), _Version(query.candidate, groups, query)
    pairing = _pair(stored, before, after)
    names = [OVERALL, *sorted((before.score_names | after.score_names) - {OVERALL})]
    measures = [Measure(name, before.sample(name), after.sample(name)) for name in names]
    measures = [each for each in measures if len(each.baseline.values) or len(each.candidate.values)]
    choose(measures, query)
    deciding = [measure for measure in measures if measure.decides]
    scores = differences(measures, query, paired=pairing != "unpaired")
    gaps = [*_unscored(store, stored, before, after, query), *_thinned(before, after, deciding, query)]
    decision, reasons = decide(scores, changes=list(_changes(stored, before, after, query)), gaps=gaps)
    count, fallen = worse_cases(deciding, query.max_worse)
    return Comparison(
        decision=decision,
        reasons=reasons,
        notes=list(_notes(before, after, pairing)),
        kind="versions",
        baseline=before.side(),
        candidate=after.side(),
        pairing=pairing,
        source=query.source,
        options=query.gate_options(),
        scores=scores,
        worse_count=count,
        worse=_side_by_side(stored, before, after, fallen),
    )


def _pair(stored: VersionSessions, before: _Version, after: _Version) -> Pairing:
    """Numbers each session's case: by its id if both versions have that, else by its first input."""
    pairing: Pairing = "session_id"
    if _paired_share(before, after) < MIN_PAIRED:
        pairing, found = "first_input", stored.first_inputs()
        inputs = [np.array(found.get(version.name, ([], [])), np.int64) for version in (before, after)]
        digests, counts = np.unique(np.concatenate([each[1] for each in inputs]), return_counts=True)
        # An opening that most sessions share is a greeting, not a case.
        greeting = digests[counts > (before.size + after.size) / 2]
        for version, other, (ids, digests) in zip((before, after), (after, before), inputs, strict=True):
            usable = ~np.isin(ids, other.ids) & ~np.isin(digests, greeting)
            _, places, of_input = np.intersect1d(version.ids, ids[usable], return_indices=True)
            version.cases = version.ids.copy()
            version.cases[places] = digests[usable][of_input]
    # Numbered by first appearance, so that of equal drops the newest is listed first.
    _, firsts, numbers = np.unique(np.append(before.cases, after.cases), return_index=True, return_inverse=True)
    before.cases, after.cases = np.split(firsts[numbers], [before.size])
    return pairing if _paired_share(before, after) >= MIN_PAIRED else "unpaired"


def _paired_share(before: _Version, after: _Version) -> float:
    smaller, larger = sorted((before.cases, after.cases), key=len)
    return float(np.isin(smaller, larger).mean())


def _changes(stored: VersionSessions, before: _Version, after: _Version, query: VersionsQuery) -> Iterator[str]:
    if query.source == "offline" and len(before.evaluators | after.evaluators) > 1:
        yield "The offline evaluators changed between these sessions. Run `steplens rescore` first."
    if query.source == "judge":
        old, new = stored.judges(before.name), stored.judges(after.name)
        # A version with no tool calls was asked fewer kinds of question, which is no change.
        if len({judge for judge, _ in old | new}) > 1 or not (old <= new or new <= old):
            yield "The judge or its rubrics changed between these sessions. Run `steplens rescore` first."


def _unscored(
    store: Store, stored: VersionSessions, before: _Version, after: _Version, query: VersionsQuery
) -> Iterator[str]:
    allowed = 1 - query.min_scored + 1e-9
    pending = store.records.pending(query.project)
    if pending > allowed * min(before.size, after.size):
        yield f"{pending:,} sessions are still waiting for their scores."
    if any(version.partly_scored > allowed * version.size for version in (before, after)):
        missing = stored.with_missing_scores()
        for version in (before, after):
            if (failed := missing.get(version.name, 0)) > allowed * version.size:
                yield f"Scores are missing in {failed:,} of {version.size:,} sessions of {version.name}."


def _thinned(before: _Version, after: _Version, measures: Sequence[Measure], options: GateOptions) -> Iterator[str]:
    """A version that stops replying, or stops using tools, has fewer steps to score, and those left may look fine."""
    for measure in measures:
        old, new = (np.isfinite(version.values(measure.name)).mean() for version in (before, after))
        if new < old - options.margin:
            yield f"{measure.name} was scored in {old:.0%} of the baseline's sessions and {new:.0%} of the candidate's."


def _notes(before: _Version, after: _Version, pairing: Pairing) -> Iterator[str]:
    if before.name == after.name:
        yield "The version is compared with itself."
    if pairing == "unpaired":
        yield "The versions answered different requests, so a difference may come from the traffic and not the agent."
        return
    for version, other in ((before, after), (after, before)):
        if alone := version.size - int(np.isin(version.cases, other.cases).sum()):
            yield f"Sessions of {version.name} that have no counterpart are left out: {alone:,}."


def _side_by_side(
    stored: VersionSessions, before: _Version, after: _Version, fallen: Mapping[int, dict[str, tuple[float, float]]]
) -> list[WorseCase]:
    pairs = [
        (before.extreme(case, next(iter(scores)), 1), after.extreme(case, next(iter(scores)), -1))
        for case, scores in fallen.items()
    ]
    found, listed = stored.summaries([session for pair in pairs for session in pair]), []
    for scores, (old, new) in zip(fallen.values(), pairs, strict=True):
        # A session may have been deleted since its scores were read.
        if old in found and new in found:
            (_, best), (request, worst) = found[old], found[new]
            listed.append(
                WorseCase(key=worst.session_id, inputs=request, scores=scores, baseline=best, candidate=worst)
            )
    return listed
