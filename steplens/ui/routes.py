"""The pages of the web UI, and their assets."""

from mimetypes import MimeTypes

from fastapi import APIRouter, Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from steplens.schemas.errors import NotFound
from steplens.ui.pages import compare, evaluations, failures, overview, review, runs, session, sessions, setup
from steplens.ui.rendering import ASSETS, error_page

# The built-in table, because a system's own can be wrong about scripts.
_MEDIA_TYPES = MimeTypes()


router = APIRouter(include_in_schema=False)
ROUTERS = [
    router,
    *(page.router for page in (overview, failures, sessions, session, review, evaluations, runs, compare, setup)),
]


def explaining_unknown_pages(refuse: ASGIApp) -> ASGIApp:
    """A catch-all route would turn the API's 404s and 405s into each other."""

    async def explain(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and "text/html" in (request := Request(scope)).headers.get("accept", ""):
            await error_page(request, 404, "There is no page at this address.")(scope, receive, send)
        else:
            await refuse(scope, receive, send)

    return explain


@router.get("/static/{name}")
async def asset(name: str) -> Response:
    """Pages ask for it with a digest, so it can be kept for good."""
    if name not in ASSETS:
        raise NotFound(f"there is no asset {name!r}")
    headers = {"cache-control": "public, max-age=31536000, immutable"}
    return Response(ASSETS[name], headers=headers, media_type=_MEDIA_TYPES.guess_type(name)[0])
