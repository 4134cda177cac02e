"""Reads runs and their results."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from statistics import fmean
from urllib.parse import urlencode

from steplens.schemas.errors import NotFound
from steplens.schemas.evaluations import CaseOutcome, CaseResult, Run, RunList, RunReport
from steplens.schemas.results import Mean, Page
from steplens.schemas.scores import PROPERTIES
from steplens.schemas.spreadsheet import csv_lines
from steplens.storage.documents import Documents
from steplens.storage.evaluations import CaseResults
from steplens.storage.store import Store

_PAGE = 500
_CSV_FIELDS = ("case_id", "name", "repetition", "inputs", "expected_output", "output", "tool_calls", "error")


class Reports:
    def __init__(self, store: Store) -> None:
        self.documents = Documents(store.database, "evaluation_run", Run)
        self.case_results = CaseResults(store.database)

    def stored(self, run_id: str, project: str | None) -> Run:
        """As it was written when it started or ended."""
        for run in self.documents.find(project=project, id=run_id).values():
            return run
        raise NotFound(f"there is no evaluation run {run_id!r}")

    def run(self, run_id: str, project: str | None) -> Run:
        """With its progress and figures as they are now."""
        return self.refreshed(self.stored(run_id, project))

    def runs(self, project: str | None, set_id: str | None = None, limit: int = 100, offset: int = 0) -> RunList:
        """The newest first."""
        runs = self.documents.find(project=project, parent=set_id).values()
        page = sorted(runs, key=lambda run: (run.created_at, run.id), reverse=True)[offset : offset + limit]
        return RunList(data=[self.refreshed(r) if r.run_status == "RUNNING" else r for r in page], total=len(runs))

    def report(self, run_id: str, project: str | None) -> RunReport:
        run = self.run(run_id, project)
        return RunReport(**dict(run), results=[result for page in self._pages(run) for result in page])

    def results(self, run: Run, limit: int, cursor: int = 0, server_url: str = "") -> Page[CaseResult]:
        """A page is a range of places in the run, so it is short where cases are not done."""
        results = self.case_results.between(run, cursor, cursor + limit)
        for result in results:
            query = urlencode({"project": run.project, "session_id": result.session_id})
            result.session_url = f"{server_url}/session?{query}"
        return Page[CaseResult](items=results, next_cursor=str(cursor + limit) if cursor + limit < run.total else None)

    def weak_results(self, run: Run, limit: int, cursor: int = 0) -> Page[CaseResult]:
        """Those of an ended run that have no answer, or a score below the run's mean."""
        numbered = zip(sorted(self.case_results.numbers(run)), self.case_results.outcomes(run), strict=False)
        weak = [n for n, each in numbered if n >= cursor and (each.failed or below_mean(run, each.scores))]
        results = []
        for _, group in groupby(weak[:limit], lambda number: number // limit):
            near = list(group)
            results += [each for each in self.case_results.between(run, near[0], near[-1] + 1) if each.number in near]
        return Page[CaseResult](items=results, next_cursor=str(weak[limit]) if len(weak) > limit else None)

    def as_json(self, run: Run, server_url: str) -> Iterator[str]:
        """A RunReport, a page at a time."""
        yield run.model_dump_json().removesuffix("}") + ',"results":['
        for place, page in enumerate(filter(None, self._pages(run, server_url))):
            yield ("," if place else "") + ",".join(result.model_dump_json() for result in page)
        yield "]}"

    def as_csv(self, run: Run, server_url: str) -> Iterator[str]:
        scorers = list(run.scores)
        per_scorer = [column for name in scorers for column in (name, f"{name}_reason")]
        yield from csv_lines([[*_CSV_FIELDS, *per_scorer, *PROPERTIES, "execution_time", "session_id", "session_url"]])
        for page in self._pages(run, server_url):
            yield "".join(csv_lines(_csv_row(result, scorers) for result in page))

    def refreshed(self, run: Run) -> Run:
        if run.run_status == "RUNNING":
            return with_figures(run, self.case_results.outcomes(run))
        # Spans that an agent exports late still change its sessions.
        return run.model_copy(update={"properties": means(self.case_results.properties(run)) or run.properties})

    def _pages(self, run: Run, server_url: str = "") -> Iterator[list[CaseResult]]:
        return (self.results(run, _PAGE, start, server_url).items for start in range(0, run.total, _PAGE))


def below_mean(run: Run, scores: Mapping[str, float | None]) -> set[str]:
    # Rounded as the mean is, or equal scores could all be below it.
    return {
        name for name, value in scores.items() if value is not None and round(value, 6) < (run.scores.get(name) or 0)
    }


def with_figures(run: Run, outcomes: Sequence[CaseOutcome]) -> Run:
    details = means(outcome.scores for outcome in outcomes)
    times = [outcome.execution_time for outcome in outcomes if not outcome.failed]
    missing = {name: reason for outcome in reversed(outcomes) for name, reason in outcome.missing.items()}
    figures = {
        "done": len(outcomes),
        "failed": len(outcomes) - len(times),
        "scores": {name: each.mean for name, each in details.items()},
        "score_details": details,
        "mean_execution_time": round(fmean(times), 6) if times else None,
        "notes": [f"{name}: {reason}" for name, reason in sorted(missing.items())],
    }
    return run.model_copy(update=figures)


def means(rows: Iterable[Mapping[str, float | None]]) -> dict[str, Mean]:
    columns: dict[str, list[float | None]] = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            columns[name].append(value)
    return {name: _mean(columns[name]) for name in sorted(columns)}


def _mean(values: Sequence[float | None]) -> Mean:
    scored = [value for value in values if value is not None]
    return Mean(mean=round(fmean(scored), 6) if scored else None, scored=len(scored), total=len(values))


def _csv_row(result: CaseResult, scorers: Sequence[str]) -> Iterator[object]:
    yield from (getattr(result, name) for name in _CSV_FIELDS)
    values = result.values()
    for name in scorers:
        yield values.get(name)
        yield "\n".join(score.reason for score in result.scores if score.scorer == name)
    yield from (result.properties.get(name) for name in PROPERTIES)
    yield from (result.execution_time, result.session_id, result.session_url)
