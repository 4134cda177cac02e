"""Templates, assets, the headers that every page carries, and errors as pages."""

from collections.abc import Callable, Coroutine
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from pydantic import ValidationError
lazy from jinja2 import Environment, PackageLoader, StrictUndefined

from steplens.api.errors import headers_for, status_of
from steplens.schemas.errors import SteplensError, describe_problems
from steplens.schemas.scores import PROPERTIES
from steplens.ui.urls import NONE, PERIODS, Links
from steplens.ui.wording import FILTERS

ASSETS = {file.name: file.read_bytes() for file in sorted(Path(__file__).with_name("static").iterdir())}
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("steplens.ui"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {each.__name__: each for each in FILTERS}
    templates.globals |= {
        "ASSETS_DIGEST": sha256(b"".join(ASSETS.values())).hexdigest()[:12],
        "NONE": NONE,
        "PERIODS": PERIODS,
        "PROPERTIES": PROPERTIES,
    }
    return templates


def render(request: Request, template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    page = _templates().get_template(template).render(request=request, links=Links(request), **context)
    return HTMLResponse(page.encode(errors="replace"), status, _HEADERS | headers_for(status))


def error_page(request: Request, status: int, message: str) -> HTMLResponse:
    return render(request, "error.html", status, status=status, message=message)


def go_to(request: Request, url: str) -> Response:
    """The answer to a form. The page's script goes there itself, so that the next page is built only once."""
    return Response(
        status_code=204 if request.headers.get("sec-fetch-dest") == "empty" else 303, headers={"location": url}
    )


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_or_explain(request: Request) -> Response:
            try:
                return await handle(request)
            except SteplensError as error:
                return error_page(request, status_of(error), str(error))
            except (ValidationError, RequestValidationError) as error:
                return error_page(request, 422, describe_problems(error.errors()))

        return handle_or_explain


def page_router(prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, route_class=_PageRoute, include_in_schema=False)


async def _fields(request: Request) -> dict[str, str]:
    async with request.form(max_part_size=request.app.state.settings.max_body_bytes) as form:
        return {name: text.replace("\r\n", "\n") for name, text in form.items() if isinstance(text, str) and text}


Fields = Annotated[dict[str, str], Depends(_fields)]
"""A form's fields that are filled in."""
