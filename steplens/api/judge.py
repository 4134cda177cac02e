"""The LLM judge, its rubrics, and rescoring."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request

from steplens.api.bodies import NO_BODY, JsonRoute
from steplens.api.context import MeantProject, ProjectDep, StoreDep, named_project, scoped
from steplens.pipeline.judging.reading import judge_call, standing_of
from steplens.pipeline.judging.rescoring import estimate, rescore
from steplens.pipeline.judging.rubrics import delete_rubric, rubrics_of, set_rubric
from steplens.pipeline.judging.runner import Runner
from steplens.schemas.judge import (
    Estimate,
    EstimateQuery,
    JudgeCall,
    JudgeStatus,
    PropertyName,
    RescoreQuery,
    Rescoring,
    Rubric,
    Rubrics,
    Standing,
)
from steplens.schemas.logged import Name
from steplens.schemas.records import DEFAULT_PROJECT


async def _runner(request: Request) -> Runner:
    runner: Runner = request.app.state.judging
    return runner


RunnerDep = Annotated[Runner, Depends(_runner)]
router = APIRouter(prefix="/v1", tags=["Judge"], route_class=JsonRoute)


@router.get("/judge")
def get_judge(runner: RunnerDep, project: ProjectDep) -> JudgeStatus:
    """The judge's model, what it owes, and what it has spent."""
    return runner.status(project)


@router.get("/judge/standing")
def get_standing(session_id: Name, runner: RunnerDep, project: ProjectDep, version: Name | None = None) -> Standing:
    """Whether the judge has scored a session, and if not, why."""
    return standing_of(runner, runner.store.listing.session(session_id, project, version))


@router.get("/judge/call")
def get_judge_call(
    session_id: Name,
    store: StoreDep,
    project: ProjectDep,
    version: Name | None = None,
    interaction_id: Name | None = None,
) -> JudgeCall:
    """The judge's latest prompt and reply for an interaction, or without `interaction_id` for the whole session."""
    return judge_call(store, store.listing.session(session_id, project, version), interaction_id)


@router.post("/rescore", dependencies=NO_BODY)
def start_rescore(query: Annotated[RescoreQuery, Query()], request: Request, runner: RunnerDep) -> Rescoring:
    """Have the matching sessions scored again. `/v1/status` and `/v1/judge` show what is left."""
    return rescore(runner, query.model_copy(update={"project": named_project(request, query.project)}))


@router.get("/rescore/estimate")
def estimate_rescore(query: Annotated[EstimateQuery, Query()], request: Request, runner: RunnerDep) -> Estimate:
    """What the judge would spend on one page of the matching sessions. No model is called."""
    return estimate(runner, scoped(request, query))


@router.get("/rubrics")
def list_rubrics(store: StoreDep, project: ProjectDep) -> Rubrics:
    return rubrics_of(store, project or DEFAULT_PROJECT)


@router.put("/rubrics/{name}")
def put_rubric(name: PropertyName, store: StoreDep, project: MeantProject, rubric: Rubric | None = None) -> Rubric:
    """Add or replace a property for the judge to score. With no body, turn on the ready-made one of this name."""
    return set_rubric(store, project, name, rubric)


@router.delete("/rubrics/{name}", status_code=204)
def remove_rubric(name: PropertyName, store: StoreDep, project: MeantProject) -> None:
    delete_rubric(store, project, name)
