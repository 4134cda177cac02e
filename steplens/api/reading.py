"""Sessions, interactions and statistics."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from steplens.api.context import ProjectDep, StoreDep, project_of, scoped
from steplens.api.judge import RunnerDep
from steplens.pipeline.judging.reading import judged_interactions, judged_session, judged_sessions
from steplens.pipeline.originals import expand, original_spans
from steplens.schemas.filters import Filter, InteractionQuery, SessionQuery, SpanQuery, StatsQuery
from steplens.schemas.logged import Name
from steplens.schemas.results import DiagnosisStats, Page, Rollup, ScoredInteraction, SessionStats, Status, ToolStats
from steplens.schemas.scores import Source
from steplens.schemas.spans import Span

router = APIRouter(prefix="/v1", tags=["Reading"])


@router.get("/status")
def get_status(store: StoreDep, project: ProjectDep) -> Status:
    return store.statistics.status(project)


@router.get("/sessions", response_model=Page[Rollup])
def list_sessions(
    query: Annotated[SessionQuery, Query()], request: Request, store: StoreDep, runner: RunnerDep
) -> Page[Rollup] | Response:
    query = scoped(request, query)
    if query.source == "judge":
        return judged_sessions(runner, query)
    return Response(store.listing.sessions_as_json(query), media_type="application/json")


@router.get("/sessions/{session_id:path}")
def get_session(
    session_id: Name,
    store: StoreDep,
    runner: RunnerDep,
    project: ProjectDep,
    version: Name | None = None,
    source: Source | None = None,
) -> Rollup:
    """The rollup of a session. If several projects or versions have the id, the newest."""
    if source == "judge":
        return judged_session(runner, session_id, project, version)
    return store.listing.session(session_id, project, version, source)


@router.get("/interactions")
def list_interactions(
    query: Annotated[InteractionQuery, Query()], request: Request, store: StoreDep, runner: RunnerDep
) -> Page[ScoredInteraction]:
    query = scoped(request, query)
    page = judged_interactions(runner, query) if query.source == "judge" else store.listing.interactions(query)
    if query.expand:
        expand(store, page.items)
    return page


@router.get("/spans")
def list_spans(query: Annotated[SpanQuery, Query()], request: Request, store: StoreDep) -> Page[Span]:
    """The raw spans of a session in order of start, with their log records among their events."""
    rollup = store.listing.session(query.session_id, project_of(request, query.project), query.version)
    spans, start = original_spans(store, rollup), int(query.cursor or 0)
    end = start + query.limit
    return Page[Span](items=spans[start:end], next_cursor=str(end) if end < len(spans) else None)


@router.get("/stats")
def get_stats(query: Annotated[StatsQuery, Query()], request: Request, store: StoreDep) -> Page[SessionStats]:
    """Figures for each period (in UTC), version, environment or project."""
    return Page[SessionStats](items=store.statistics.sessions(scoped(request, query)))


@router.get("/stats/tools")
def get_tool_stats(wanted: Annotated[Filter, Query()], request: Request, store: StoreDep) -> Page[ToolStats]:
    return Page[ToolStats](items=store.statistics.tools(scoped(request, wanted)))


@router.get("/diagnoses")
def get_diagnoses(wanted: Annotated[Filter, Query()], request: Request, store: StoreDep) -> Page[DiagnosisStats]:
    """What in the telemetry limits scoring, and how to change it. The most common first."""
    return Page[DiagnosisStats](items=store.statistics.diagnoses(scoped(request, wanted)))
