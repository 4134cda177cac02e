"""Checks every request's key, before its body is read."""

from collections.abc import Callable
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from steplens.api.access.gate import COOKIE, NO_KEY, WRONG_KEY, Gate
from steplens.api.access.policy import need_of
from steplens.api.errors import problem
from steplens.api.guards import READS
from steplens.schemas.errors import Unavailable

_PUBLIC_BODY_BYTES = 2**15


class KeyCheck:
    """Sets `key`; `key_project`, which pins the request to that project; and `signed_in` if the key was in a cookie."""

    def __init__(self, app: ASGIApp, gate: Gate, error_page: Callable[[Request, int, str], Response]) -> None:
        self._app, self._gate, self._error_page = app, gate, error_page

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] != "lifespan" and not self._gate.is_open:
            try:
                refusal = self._refusal(Request(scope))
            except Unavailable as error:
                refusal = problem(503, str(error))
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, request: Request) -> Response | None:
        scope, headers, gate = request.scope, request.headers, self._gate
        is_read = request.method in READS
        need = need_of(request.method, scope["path"], admins_set_agents=gate.settings.admins_set_agents)
        if need is None:
            size = headers.get("content-length", "" if "transfer-encoding" in headers else "0")
            is_small = is_read or (size.isdigit() and int(size) <= _PUBLIC_BODY_BYTES)
            return None if is_small else problem(413, "the body is too large for a form that needs no key")
        authorization = headers.get("authorization")
        key = gate.key_in_header(authorization) if authorization else None
        # A proxy in front may use the header for its own password.
        if not key and COOKIE in request.cookies and (key := gate.key_in_cookie(request.cookies[COOKIE])):
            scope["signed_in"] = True
        is_browser = "text/html" in headers.get("accept", "")
        if not key:
            return (
                _to_sign_in(request)
                if is_browser and is_read
                else _unauthorized(WRONG_KEY if authorization else NO_KEY)
            )
        scope["key"], scope["key_project"] = key, key.project
        reason = need.refusal(key)
        # SameSite has refused the writes that these headers place elsewhere.
        if scope.get("signed_in") and not is_read and "sec-fetch-site" not in headers and "origin" not in headers:
            reason = "a write with the sign-in cookie must come from this server's own pages"
        if not reason:
            return None
        return self._error_page(request, 403, reason) if scope.get("signed_in") else problem(403, reason)


def _to_sign_in(request: Request) -> Response:
    wanted = b"?".join(filter(None, (request.scope["raw_path"], request.scope["query_string"])))
    return RedirectResponse(f"/signin?{urlencode({'next': wanted})}", 303)


def _unauthorized(reason: str) -> Response:
    response = problem(401, reason)
    response.headers["www-authenticate"] = "Bearer"
    return response
