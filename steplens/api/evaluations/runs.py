"""Runs and their reports."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import StreamingResponse

from steplens.api.bodies import JsonRoute
from steplens.api.context import ProjectDep
from steplens.api.evaluations.context import EvaluationsDep, Limit, Offset, page_of
from steplens.schemas.agents import Attempts, ClientRun, SetDefinition
from steplens.schemas.evaluations import Case, CaseResult, Run, RunList, RunOptions, RunReport
from steplens.schemas.records import DEFAULT_PROJECT
from steplens.schemas.results import Page

_Skip = Annotated[int, Query(ge=0, lt=2**31)]
_CSV = {"content": {"text/csv": {"schema": {"type": "string"}}}}

router = APIRouter(route_class=JsonRoute)


@router.post("/evaluation_sets/{set_id}/run")
def start_run(set_id: str, evaluations: EvaluationsDep, project: ProjectDep, options: RunOptions | None = None) -> Run:
    """Answers at once, or with 409 while another run of the same agent is under way."""
    return evaluations.start_run(set_id, project, options or RunOptions())


@router.get("/evaluation_sets/{set_id}/results")
def list_runs_of_set(
    set_id: str, evaluations: EvaluationsDep, project: ProjectDep, limit: Limit = 100, offset: _Skip = 0
) -> RunList:
    """The newest first."""
    return evaluations.reports.runs(evaluations.sets.stored(set_id, project).project, set_id, limit, offset)


@router.get("/evaluation_results")
def list_runs(evaluations: EvaluationsDep, project: ProjectDep, limit: Limit = 100, offset: _Skip = 0) -> RunList:
    return evaluations.reports.runs(project, None, limit, offset)


@router.get("/evaluation_results/{run_id}", response_model=RunReport)
def get_report(run_id: str, request: Request, evaluations: EvaluationsDep, project: ProjectDep) -> StreamingResponse:
    """The run with every result so far."""
    report = evaluations.reports.as_json(evaluations.reports.run(run_id, project), _server_url(request))
    return StreamingResponse(report, media_type="application/json")


@router.get("/evaluation_results/{run_id}/csv", response_class=StreamingResponse, responses={200: _CSV})
def get_report_csv(
    run_id: str, request: Request, evaluations: EvaluationsDep, project: ProjectDep
) -> StreamingResponse:
    run = evaluations.reports.run(run_id, project)
    headers = {"content-disposition": f'attachment; filename="evaluation-{run.id}.csv"'}
    return StreamingResponse(evaluations.reports.as_csv(run, _server_url(request)), 200, headers, "text/csv")


@router.get("/evaluation_results/{run_id}/summary")
def get_run(run_id: str, evaluations: EvaluationsDep, project: ProjectDep) -> Run:
    """Status, progress and means, without the results."""
    return evaluations.reports.run(run_id, project)


@router.get("/evaluation_results/{run_id}/results")
def list_case_results(
    run_id: str,
    request: Request,
    evaluations: EvaluationsDep,
    project: ProjectDep,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[CaseResult]:
    return evaluations.reports.results(evaluations.reports.stored(run_id, project), limit, offset, _server_url(request))


@router.get("/evaluation_results/{run_id}/cases")
def list_cases_of_run(
    run_id: str, evaluations: EvaluationsDep, project: ProjectDep, limit: Limit = 100, offset: Offset = 0
) -> Page[Case]:
    """The cases as they were when the run began."""
    return page_of(evaluations.cases_of_run(run_id, project), limit, offset)


@router.post("/evaluation_results/{run_id}/cancel")
def cancel_run(run_id: str, evaluations: EvaluationsDep, project: ProjectDep) -> Run:
    """The status becomes ERROR, and the results so far are kept."""
    return evaluations.cancel(run_id, project)


@router.post("/evaluation_results")
def start_client_run(definition: SetDefinition, evaluations: EvaluationsDep, project: ProjectDep) -> ClientRun:
    """Start a run whose agent the client calls. The SDK and `steplens eval` use this."""
    return evaluations.start_client_run(definition, project or DEFAULT_PROJECT)


@router.post("/evaluation_results/{run_id}/attempts")
def add_attempts(run_id: str, sent: Attempts, evaluations: EvaluationsDep, project: ProjectDep) -> ClientRun:
    """Score and store the answers of a client's run. It completes with the last one."""
    return evaluations.add_attempts(run_id, project, sent.attempts)


def _server_url(request: Request) -> str:
    return str(request.base_url).rstrip("/")
