"""The release gate."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response

from steplens.api.context import project_of
from steplens.api.evaluations.context import EvaluationsDep
from steplens.experiments.gate.render import as_junit, as_markdown
from steplens.schemas.comparison import Comparison, ComparisonQuery, VersionsQuery

router = APIRouter(prefix="/v1/comparisons", tags=["Release gate"])

Format = Literal["json", "markdown", "junit"]
_FORMATS: dict[int | str, dict[str, Any]] = {200: {"content": {"text/markdown": {}, "application/xml": {}}}}


class RunsRequest(ComparisonQuery):
    format: Format = "json"


class VersionsRequest(VersionsQuery):
    format: Format = "json"


@router.get("/runs", response_model=Comparison, responses=_FORMATS)
def compare_runs(
    query: Annotated[RunsRequest, Query()], request: Request, evaluations: EvaluationsDep
) -> Comparison | Response:
    """Whether the candidate run is worse than the baseline run. The status is 200 whatever the decision."""
    wanted = query.model_copy(update={"project": project_of(request, query.project)})
    return _formatted(evaluations.compare_runs(wanted), query.format)


@router.get("/versions", response_model=Comparison, responses=_FORMATS)
def compare_versions(
    query: Annotated[VersionsRequest, Query()], request: Request, evaluations: EvaluationsDep
) -> Comparison | Response:
    """Whether the logged sessions of the candidate version are worse than those of the baseline version."""
    wanted = query.model_copy(update={"project": project_of(request, query.project)})
    return _formatted(evaluations.compare_versions(wanted), query.format)


def _formatted(comparison: Comparison, format: Format) -> Comparison | Response:
    if format == "markdown":
        return Response(as_markdown(comparison), media_type="text/markdown")
    return Response(as_junit(comparison), media_type="application/xml") if format == "junit" else comparison
