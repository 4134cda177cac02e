"""How the agent is doing, over time and by version, environment or project."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Literal

from fastapi import Request, Response

from steplens.api.context import StoreDep
from steplens.schemas.failures import FailureQuery
from steplens.schemas.filters import Filter, Grouping, StatsQuery
from steplens.schemas.results import SessionStats
from steplens.schemas.scores import PROPERTIES, Source, Verdict
from steplens.storage.facets import facets, projects
from steplens.storage.failures import failure_groups
from steplens.ui import wording
from steplens.ui.charts import Chart, Datum, Timeline, bars, lines, timeline
from steplens.ui.pages.setup import first_use
from steplens.ui.rendering import page_router, render
from steplens.ui.urls import Links, asked

router = page_router()

_VERDICTS: tuple[Verdict, ...] = ("bad", "unknown", "good")
_TOP_FAILURES = 5


class _Asked(Filter):
    source: Source = "offline"
    by: Literal["version", "environment", "project"] = "version"


class _Plots:
    """Each mark leads to the sessions of its period, as the same source scored them."""

    def __init__(self, links: Links, periods: Timeline, stats: list[SessionStats]) -> None:
        by_start = {datetime.fromisoformat(each.key).replace(tzinfo=UTC): each for each in stats}
        self._links, self._slots = links, periods.slots
        self._stats = {n: by_start[slot.start] for n, slot in enumerate(self._slots) if slot.start in by_start}

    def verdicts(self) -> Chart:
        data = [
            self._datum(
                n,
                count,
                verdict,
                f"{count:,} {verdict} of {wording.counted(each.sessions, 'session')}",
                verdict=verdict,
            )
            for n, each in self._stats.items()
            for verdict in _VERDICTS
            if (count := each.verdicts[verdict])
        ]
        return bars(self._slots, data, wording.compact, least=2)

    def property(self, name: str) -> Chart:
        data = [
            self._datum(
                n, mean.mean, "accent", f"Mean {mean.mean:.2f}\n{mean.scored:,} of {mean.total:,} steps, {each.source}",
                property=name, sort="score",
            )
            for n, each in self._stats.items()
            if (mean := each.scores.get(name)) and mean.mean is not None
        ]  # fmt: skip
        return lines(self._slots, data, "{:g}".format, least=1)

    def cost(self) -> Chart:
        data = self._series(lambda each: each.cost, "accent", "Cost", wording.dollars, "-cost")
        return bars(self._slots, data, lambda value: f"${wording.compact(value)}", least=0.001)

    def latency(self) -> Chart:
        p95 = self._series(lambda each: each.p95_duration_ms, "quiet", "95th percentile", wording.duration, "-duration")
        mean = self._series(lambda each: each.mean_duration_ms, "accent", "Mean", wording.duration, "-duration")
        return lines(self._slots, p95 + mean, wording.duration, least=2)

    def _series(
        self,
        of: Callable[[SessionStats], float | None],
        series: str,
        name: str,
        write: Callable[[float], str],
        sort: str,
    ) -> list[Datum]:
        return [
            self._datum(
                n, value, series, f"{name} {write(value)}\n{wording.counted(each.sessions, 'session')}", sort=sort
            )
            for n, each in self._stats.items()
            if (value := of(each)) is not None
        ]

    def _datum(self, number: int, value: float, series: str, detail: str, **filters: Any) -> Datum:
        slot, source = self._slots[number], self._stats[number].source
        href = self._links.within("/sessions", period=None, source=source, **slot.bounds, **filters)
        return Datum(number, value, series, href, f"{slot.label}\n{detail}")


@router.get("/")
def overview(request: Request, store: StoreDep) -> Response:
    query = asked(request, _Asked)
    if not (found := facets(store.database, query.project)).sessions:
        return first_use(request, store)
    wanted, periods = query.model_dump(exclude={"by"}), timeline(query, found)

    def stats(group_by: Grouping) -> list[SessionStats]:
        return store.statistics.sessions(StatsQuery(**wanted, group_by=group_by))

    groups = stats(query.by)[::-1]
    total = next(iter(stats("all") if len(groups) > 1 else groups), None)
    return render(
        request,
        "overview.html",
        query=query,
        facets=found,
        total=total,
        properties=[*PROPERTIES, *sorted(total.scores.keys() - PROPERTIES if total else ())],
        period=periods.period,
        plots=_Plots(Links(request), periods, stats(periods.period)),
        groups=groups,
        failures=failure_groups(store.database, FailureQuery(**wanted, limit=_TOP_FAILURES)).items,
    )


@router.get("/projects")
def choose_project(request: Request, store: StoreDep) -> Response:
    return render(request, "projects.html", projects=projects(store.database, request.scope.get("key_project")))
