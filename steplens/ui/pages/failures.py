"""What to fix first, and the steps behind each cause."""

from fastapi import Request, Response

from steplens.api.context import StoreDep
from steplens.schemas.failures import FailureGroup, FailureQuery
from steplens.schemas.filters import Filter, InteractionQuery, Paging, StatsQuery
from steplens.schemas.logged import Name
from steplens.storage.facets import facets
from steplens.storage.failures import failure_groups
from steplens.ui import wording
from steplens.ui.charts import Chart, Datum, Timeline, bars, timeline
from steplens.ui.rendering import page_router, render
from steplens.ui.urls import Links, asked

router = page_router()

_PAGE = 25


class _Cause(Filter, Paging):
    fault: Name
    tool: Name = ""
    argument: Name = ""


@router.get("/failures")
def failures(request: Request, store: StoreDep) -> Response:
    query = asked(request, FailureQuery, limit=_PAGE)
    found = facets(store.database, query.project)
    periods = timeline(query, found)
    page = failure_groups(store.database, query.model_copy(update={"trend_by": periods.period}))
    trends = [_trend(Links(request), periods, group) for group in page.items]
    return render(request, "failures.html", query=query, facets=found, page=page, trends=trends, period=periods.period)


@router.get("/failure")
def failure(request: Request, store: StoreDep) -> Response:
    query = asked(request, _Cause, limit=_PAGE)
    found = facets(store.database, query.project)
    periods = timeline(query, found)
    wanted = query.model_dump(exclude={"limit", "cursor"})
    group = next(iter(failure_groups(store.database, FailureQuery(**wanted, trend_by=periods.period)).items), None)
    everything = query.model_dump(include={"project", "version", "environment", "since", "until", "metadata", "source"})
    return render(
        request,
        "failure.html",
        query=query,
        facets=found,
        group=group,
        period=periods.period,
        trend=group and _trend(Links(request), periods, group),
        versions=store.statistics.sessions(StatsQuery(**everything, group_by="version"))[::-1],
        page=store.listing.interactions(InteractionQuery(**dict(query) | {"verdict": "bad"})),
    )


def _trend(links: Links, periods: Timeline, group: FailureGroup) -> Chart:
    cause = group.model_dump(include={"fault", "tool", "argument"})
    data = [
        Datum(
            number,
            count,
            "bad",
            links.within("/failure", **cause, period=None, **slot.bounds),
            f"{slot.label}\n{wording.counted(count, 'session')}",
        )
        for number, slot in enumerate(periods.slots)
        if (count := group.trend.get(slot.start))
    ]
    return bars(periods.slots, data, wording.compact, least=2)
