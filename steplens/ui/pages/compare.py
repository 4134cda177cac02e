"""The release gate, for two versions or two runs."""

from typing import Literal

from fastapi import Request, Response

from steplens.api.context import StoreDep
from steplens.api.evaluations.context import EvaluationsDep
from steplens.schemas.comparison import Comparison, VersionsQuery
from steplens.schemas.errors import NotFound
from steplens.storage.facets import facets
from steplens.ui import wording
from steplens.ui.rendering import page_router, render
from steplens.ui.urls import NONE, asked

router = page_router()


class _Asked(VersionsQuery):
    kind: Literal["versions", "runs"] = "versions"


@router.get("/compare")
def compare(request: Request, store: StoreDep, evaluations: EvaluationsDep) -> Response:
    query = asked(request, _Asked, baseline="", candidate="", max_worse=20)
    if query.kind == "runs":
        runs = evaluations.reports.runs(query.project).data
        choices = {
            r.id: f"{r.eval_set_name} · {r.version or r.agent_name} · {wording.moment(r.created_at)}" for r in runs
        }
        newest = [run.id for run in runs if run.eval_set_id == runs[0].eval_set_id]
    else:
        versions = facets(store.database, query.project).versions
        choices, newest = {version: version or NONE for version in versions}, list(filter(None, versions))
    is_chosen = bool(request.query_params.get("baseline") and request.query_params.get("candidate"))
    if not is_chosen and len(newest) > 1:
        (query.candidate, query.baseline), is_chosen = newest[:2], True
    comparison: Comparison | None = None
    missing = None
    try:
        if is_chosen:
            comparison = (evaluations.compare_runs if query.kind == "runs" else evaluations.compare_versions)(query)
    except NotFound as error:
        missing = str(error)  # said below the form, so that another choice is one click away
    status = 404 if missing else 200
    return render(request, "compare.html", status, query=query, choices=choices, comparison=comparison, missing=missing)
