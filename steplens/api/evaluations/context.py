"""What the evaluation routes share."""

from collections.abc import Callable, Coroutine, Sequence
from typing import Annotated, Any, TypeVar

from fastapi import Body, Depends, Query, Request, Response
from fastapi.routing import APIRoute

from steplens.api.bodies import parse_json, read_body
from steplens.experiments.service import Evaluations
from steplens.schemas.filters import MAX_PAGE
from steplens.schemas.results import Page

Item = TypeVar("Item")


async def _evaluations(request: Request) -> Evaluations:
    evaluations: Evaluations = request.app.state.evaluations
    return evaluations


EvaluationsDep = Annotated[Evaluations, Depends(_evaluations)]
Changes = Annotated[dict[str, Any], Body(description="The fields to change. The others stay as they are.")]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]
Offset = Annotated[int, Query(alias="cursor", ge=0, lt=2**31)]


def page_of(items: Sequence[Item], limit: int, offset: int) -> Page[Item]:
    end = offset + limit
    return Page(items=list(items[offset:end]), next_cursor=str(end) if end < len(items) else None)


class JsonRoute(APIRoute):
    """Reads JSON bodies as the rest of the API does: with a limit on nesting, and half an emoji mended."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_parsed(request: Request) -> Response:
            if self.body_field and await request.body():
                request._json = await read_body(request, parse_json)
            return await handle(request)

        return handle_parsed
