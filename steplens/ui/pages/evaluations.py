"""Agents under test, their sets, and the cases in them."""

from typing import Any

from fastapi import Request, Response, UploadFile

from steplens.api.context import ProjectDep
from steplens.api.evaluations.context import EvaluationsDep
from steplens.schemas.agents import AgentSpec
from steplens.schemas.errors import InvalidInput
from steplens.schemas.evaluations import DEFAULT_RUBRIC, EvaluationSetRequest
from steplens.schemas.jsontext import loads, parsed
from steplens.schemas.logged import Name
from steplens.schemas.records import DEFAULT_PROJECT
from steplens.ui.rendering import Fields, go_to, page_router, render
from steplens.ui.urls import Links
from steplens.ui.wording import editable

router = page_router("/evaluations")

_CASES = 50
# What an empty field of an agent's form means. Secrets are never shown, so an empty one is left as it is.
_EMPTIED = {"version": None, "url": None, "model": None, "base_url": None, "system_prompt": ""}


def _back(request: Request, set_id: str | None = None) -> Response:
    return go_to(request, Links(request).to(f"/evaluations/sets/{set_id}" if set_id else "/evaluations"))


@router.get("")
def agents(request: Request, evaluations: EvaluationsDep, project: ProjectDep) -> Response:
    latest = {run.eval_set_id: run for run in reversed(evaluations.reports.runs(project, limit=1000).data)}
    found, sets = evaluations.agents.all(project), evaluations.sets.all(project)
    return render(request, "evaluations/agents.html", agents=found, sets=sets, latest=latest)


@router.post("/agents")
def add_agent(request: Request, evaluations: EvaluationsDep, project: ProjectDep, fields: Fields) -> Response:
    evaluations.agents.create(AgentSpec.model_validate(_agent(fields)), project or DEFAULT_PROJECT)
    return _back(request)


@router.get("/agents/{agent_id}")
def agent_form(agent_id: str, request: Request, evaluations: EvaluationsDep, project: ProjectDep) -> Response:
    return render(request, "evaluations/agent.html", agent=evaluations.agents.get(agent_id, project))


@router.post("/agents/{agent_id}")
def edit_agent(
    agent_id: str, request: Request, evaluations: EvaluationsDep, project: ProjectDep, fields: Fields
) -> Response:
    evaluations.agents.update(agent_id, project, _EMPTIED | _agent(fields))
    return _back(request)


@router.post("/agents/{agent_id}/delete")
def delete_agent(agent_id: str, request: Request, evaluations: EvaluationsDep, project: ProjectDep) -> Response:
    evaluations.agents.delete(agent_id, project)
    return _back(request)


@router.post("/sets")
def add_set(request: Request, evaluations: EvaluationsDep, project: ProjectDep, fields: Fields) -> Response:
    return _back(request, evaluations.sets.create(EvaluationSetRequest.model_validate(fields), project).id)


@router.get("/sets/{set_id}")
def cases(
    set_id: str, request: Request, evaluations: EvaluationsDep, project: ProjectDep, cursor: Name | None = None
) -> Response:
    found = evaluations.sets.get(set_id, project)
    agent, page = (
        evaluations.agents.get(found.agent_config_id, project),
        evaluations.sets.cases(set_id, project, _CASES, cursor),
    )
    return render(request, "evaluations/cases.html", set=found, agent=agent, page=page)


@router.post("/sets/{set_id}/rubric")
def set_rubric(
    set_id: str, request: Request, evaluations: EvaluationsDep, project: ProjectDep, fields: Fields
) -> Response:
    evaluations.sets.update(set_id, project, {"rubric": fields.get("rubric", DEFAULT_RUBRIC)})
    return _back(request, set_id)


@router.post("/sets/{set_id}/delete")
def delete_set(set_id: str, request: Request, evaluations: EvaluationsDep, project: ProjectDep) -> Response:
    evaluations.sets.delete(set_id, project)
    return _back(request)


@router.post("/sets/{set_id}/upload")
def upload(
    set_id: str, file: UploadFile, request: Request, evaluations: EvaluationsDep, project: ProjectDep
) -> Response:
    evaluations.sets.upload(set_id, project, file.file, file.filename or "the file")
    return _back(request, set_id)


@router.post("/sets/{set_id}/cases")
def add_case(
    set_id: str, request: Request, evaluations: EvaluationsDep, project: ProjectDep, fields: Fields
) -> Response:
    evaluations.sets.add_cases(set_id, project, [_case(fields)])
    return _back(request, set_id)


@router.get("/sets/{set_id}/cases/{case_id}")
def case_form(
    set_id: str, case_id: str, request: Request, evaluations: EvaluationsDep, project: ProjectDep
) -> Response:
    found, case = evaluations.sets.stored(set_id, project), evaluations.sets.case(set_id, project, case_id)
    return render(request, "evaluations/case.html", set=found, case=case)


@router.post("/sets/{set_id}/cases/{case_id}")
def edit_case(
    set_id: str, case_id: str, request: Request, evaluations: EvaluationsDep, project: ProjectDep, fields: Fields
) -> Response:
    case = evaluations.sets.case(set_id, project, case_id)
    # What was left as it was keeps its type: the number 42 does not become the text "42".
    kept = {
        name: value
        for name in ("inputs", "expected_output")
        if fields.get(name) == editable(value := getattr(case, name))
    }
    edited = _case({name: text for name, text in fields.items() if name not in kept})
    evaluations.sets.update_case(set_id, project, case_id, edited | kept)
    return _back(request, set_id)


@router.post("/sets/{set_id}/cases/{case_id}/delete")
def delete_case(
    set_id: str, case_id: str, request: Request, evaluations: EvaluationsDep, project: ProjectDep
) -> Response:
    evaluations.sets.delete_case(set_id, project, case_id)
    return _back(request, set_id)


def _agent(fields: dict[str, str]) -> dict[str, Any]:
    agent: dict[str, Any] = dict(fields)
    lines = [line.partition(":") for line in agent.pop("headers", "").splitlines() if line.strip()]
    if not all(colon for _, colon, _ in lines):
        raise InvalidInput("headers: write each on a line of its own, as Name: value")
    return agent | ({"headers": {name.strip(): value.strip() for name, _, value in lines}} if lines else {})


def _case(fields: dict[str, str]) -> dict[str, Any]:
    """Text that opens like an object must be JSON, or a missing comma would quietly make it a string."""
    case: dict[str, Any] = {"name": fields.get("name", "")}
    for name in ("inputs", "expected_output"):
        try:
            text = fields.get(name)
            case[name] = loads(text) if text and text.lstrip().startswith("{") else parsed(text)
        except InvalidInput as error:
            raise InvalidInput(f"{name}: {error}") from None
    return case
