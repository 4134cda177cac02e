"""Agents under test."""

from fastapi import APIRouter, Request

from steplens.api.bodies import JsonRoute
from steplens.api.context import ProjectDep, project_of
from steplens.api.evaluations.context import Changes, EvaluationsDep, Limit, Offset, page_of
from steplens.schemas.agents import AgentConfig, AgentRequest
from steplens.schemas.records import DEFAULT_PROJECT
from steplens.schemas.results import Page

router = APIRouter(prefix="/agent_configs", route_class=JsonRoute)


@router.post("")
def create_agent(
    agent: AgentRequest, request: Request, evaluations: EvaluationsDep, project: ProjectDep
) -> AgentConfig:
    """Its sets, runs and sessions belong to its project."""
    return evaluations.agents.create(agent, project_of(request, agent.project or project) or DEFAULT_PROJECT)


@router.get("")
def list_agents(
    evaluations: EvaluationsDep, project: ProjectDep, limit: Limit = 100, offset: Offset = 0
) -> Page[AgentConfig]:
    return page_of(evaluations.agents.all(project), limit, offset)


@router.get("/{agent_id}")
def get_agent(agent_id: str, evaluations: EvaluationsDep, project: ProjectDep) -> AgentConfig:
    return evaluations.agents.get(agent_id, project)


@router.patch("/{agent_id}")
@router.put("/{agent_id}", include_in_schema=False)
def update_agent(agent_id: str, changes: Changes, evaluations: EvaluationsDep, project: ProjectDep) -> AgentConfig:
    """A changed URL drops the headers and the API key, unless they are given again."""
    return evaluations.agents.update(agent_id, project, changes)


@router.delete("/{agent_id}", status_code=204)
def delete_agent(agent_id: str, evaluations: EvaluationsDep, project: ProjectDep) -> None:
    evaluations.agents.delete(agent_id, project)
