"""Compares two versions of an agent by their logged sessions. A session counts once, however many steps it has."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from steplens.experiments.gate.decision import OVERALL, choose, decide, differences
from steplens.experiments.gate.samples import Measure, Sample, worse_cases
from steplens.experiments.gate.statistics import Floats
from steplens.schemas.comparison import CaseSide, Comparison, GateOptions, Pairing, Side, VersionsQuery, WorseCase
from steplens.schemas.errors import NotFound
from steplens.schemas.filters import Filter
from steplens.storage.store import Store
from steplens.storage.versions import SessionKey, VersionSessions

MIN_PAIRED = 0.9
"""Pairs speak for a version only when they cover this share of the smaller side's sessions."""


class _Version:
    def __init__(self, store: Store, query: VersionsQuery, name: str) -> None:
        shared = query.model_dump(include={"project", "source", "environment", "since", "until", "metadata"})
        self.name, self.stored = name, VersionSessions(store.database, Filter(version=name, **shared))
        self.sessions, overall, properties = self.stored.scores()
        if not self.sessions:
            raise NotFound(f"no session of version {name!r} has {query.source} scores")
        self._values = {name: np.array(each, np.float64) for name, each in {**properties, OVERALL: overall}.items()}
        self.score_names = set(self._values)
        self.keys: Sequence[Hashable] = self.sessions
        self.cases: list[int] = []

    def values(self, name: str) -> Floats:
        return self._values.get(name, np.full(len(self.sessions), np.nan))

    def sample(self, name: str) -> Sample:
        return Sample(self.cases, self.values(name))

    def side(self) -> Side:
        return Side(id=self.name, name=self.name, sessions=len(self.sessions))


def compare_versions(store: Store, query: VersionsQuery) -> Comparison:
    before, after = _Version(store, query, query.baseline), _Version(store, query, query.candidate)
    pairing = _pair(before, after)
    names = [OVERALL, *sorted((before.score_names | after.score_names) - {OVERALL})]
    measures = [Measure(name, before.sample(name), after.sample(name)) for name in names]
    measures = [each for each in measures if len(each.baseline.values) or len(each.candidate.values)]
    choose(measures, query)
    deciding = [measure for measure in measures if measure.decides]
    scores = differences(measures, query, paired=pairing != "unpaired")
    gaps = [*_unscored(store, before, after, query), *_thinned(before, after, deciding, query)]
    decision, reasons = decide(scores, changes=list(_changes(before, after, query)), gaps=gaps)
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
        worse=_side_by_side(before, after, fallen),
    )


def _pair(before: _Version, after: _Version) -> Pairing:
    """Numbers each session's case: by its id if both versions have that, else by its first input."""
    pairing: Pairing = "session_id"
    if _paired_share(before, after) < MIN_PAIRED:
        pairing, shared = "first_input", set(before.sessions) & set(after.sessions)
        inputs = [version.stored.first_inputs() for version in (before, after)]
        # An opening that most sessions share is a greeting, not a case.
        [(commonest, count)] = Counter([*inputs[0].values(), *inputs[1].values()]).most_common(1) or [(0, 0)]
        greeting = commonest if count > (len(before.sessions) + len(after.sessions)) / 2 else None
        for version, digests in zip((before, after), inputs, strict=True):
            version.keys = [
                key if key in shared or (digest := digests.get(key, greeting)) == greeting else digest
                for key in version.sessions
            ]
    numbers: dict[Hashable, int] = {}
    for version in (before, after):
        version.cases = [numbers.setdefault(key, len(numbers)) for key in version.keys]
    return pairing if _paired_share(before, after) >= MIN_PAIRED else "unpaired"


def _paired_share(before: _Version, after: _Version) -> float:
    smaller, larger = sorted((before.keys, after.keys), key=len)
    return sum(map(set(larger).__contains__, smaller)) / len(smaller)


def _changes(before: _Version, after: _Version, query: VersionsQuery) -> Iterator[str]:
    if query.source == "offline" and len(before.stored.evaluators() | after.stored.evaluators()) > 1:
        yield "The offline evaluators changed between these sessions. Run `steplens rescore` first."
    if query.source == "judge":
        old, new = before.stored.judges(), after.stored.judges()
        # A version with no tool calls was asked fewer kinds of question, which is no change.
        if len({judge for judge, _ in old | new}) > 1 or not (old <= new or new <= old):
            yield "The judge or its rubrics changed between these sessions. Run `steplens rescore` first."


def _unscored(store: Store, before: _Version, after: _Version, query: VersionsQuery) -> Iterator[str]:
    allowed = 1 - query.min_scored + 1e-9
    pending = store.records.pending(query.project)
    if pending > allowed * min(len(before.sessions), len(after.sessions)):
        yield f"{pending:,} sessions are still waiting for their scores."
    for version in (before, after):
        if (failed := version.stored.with_missing_scores()) > allowed * len(version.sessions):
            yield f"Scores are missing in {failed:,} of {len(version.sessions):,} sessions of {version.name}."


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
        if alone := len(version.cases) - sum(map(set(other.cases).__contains__, version.cases)):
            yield f"Sessions of {version.name} that have no counterpart are left out: {alone:,}."


def _side_by_side(
    before: _Version, after: _Version, fallen: Mapping[int, dict[str, tuple[float, float]]]
) -> list[WorseCase]:
    def shown(version: _Version, sign: int) -> list[tuple[str, CaseSide]]:
        cases, keys = np.array(version.cases), list[SessionKey]()
        for case, scores in fallen.items():
            members = np.flatnonzero(cases == case)
            keys.append(version.sessions[members[np.nanargmax(sign * version.values(next(iter(scores)))[members])]])
        return version.stored.summaries(keys)

    return [
        WorseCase(key=worst.session_id, inputs=request, scores=scores, baseline=best, candidate=worst)
        for scores, (_, best), (request, worst) in zip(fallen.values(), shown(before, 1), shown(after, -1), strict=True)
    ]
