"""What the evaluation routes share."""

from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import Body, Depends, Query, Request

from steplens.experiments.service import Evaluations
from steplens.schemas.filters import MAX_PAGE
from steplens.schemas.results import Page


async def _evaluations(request: Request) -> Evaluations:
    evaluations: Evaluations = request.app.state.evaluations
    return evaluations


EvaluationsDep = Annotated[Evaluations, Depends(_evaluations)]
Changes = Annotated[dict[str, Any], Body(description="The fields to change. The others stay as they are.")]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]
Offset = Annotated[int, Query(alias="cursor", ge=0, lt=2**31)]


def page_of[Item](items: Sequence[Item], limit: int, offset: int) -> Page[Item]:
    end = offset + limit
    return Page(items=list(items[offset:end]), next_cursor=str(end) if end < len(items) else None)
