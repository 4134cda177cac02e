"""The runs of an evaluation set, and the results of one."""

from fastapi import Request, Response

from steplens.api.context import ProjectDep
from steplens.api.evaluations.context import EvaluationsDep, Offset
from steplens.experiments.reports import below_mean
from steplens.schemas.evaluations import RunOptions
from steplens.ui.rendering import Fields, go_to, page_router, render
from steplens.ui.urls import Links

router = page_router("/evaluations")

_PAGE = 50


@router.get("/sets/{set_id}/runs")
def runs(
    set_id: str, request: Request, evaluations: EvaluationsDep, project: ProjectDep, offset: Offset = 0
) -> Response:
    found = evaluations.sets.get(set_id, project)
    # One more than is shown: the last row is compared with the run before it.
    listed = evaluations.reports.runs(found.project, set_id, _PAGE + 1, offset).data
    return render(
        request,
        "evaluations/runs.html",
        set=found,
        agent=evaluations.agents.get(found.agent_config_id, project),
        runs=list(zip(listed[:_PAGE], [*listed[1:], None], strict=False)),
        next_cursor=offset + _PAGE if len(listed) > _PAGE else None,
    )


@router.post("/sets/{set_id}/runs")
def start_run(
    set_id: str, request: Request, evaluations: EvaluationsDep, project: ProjectDep, fields: Fields
) -> Response:
    started = evaluations.start_run(set_id, project, RunOptions.model_validate(fields))
    return go_to(request, Links(request).to(f"/evaluations/runs/{started.id}"))


@router.get("/runs/{run_id}")
def run(
    run_id: str,
    request: Request,
    evaluations: EvaluationsDep,
    project: ProjectDep,
    offset: Offset = 0,
    weak: bool = False,
) -> Response:
    found = evaluations.reports.run(run_id, project)
    weak = weak and found.run_status != "RUNNING"
    page = (evaluations.reports.weak_results if weak else evaluations.reports.results)(found, _PAGE, offset)
    return render(request, "evaluations/run.html", run=found, page=page, weak=weak, below_mean=below_mean)


@router.post("/runs/{run_id}/cancel")
def cancel(run_id: str, request: Request, evaluations: EvaluationsDep, project: ProjectDep) -> Response:
    return go_to(request, Links(request).to(f"/evaluations/runs/{evaluations.cancel(run_id, project).id}"))
