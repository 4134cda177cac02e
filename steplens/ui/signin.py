"""Signing in with an API key."""

import re

from fastapi import Request, Response

from steplens.api.access.gate import COOKIE, SIGN_IN_SECONDS, WRONG_KEY, Gate
from steplens.api.access.policy import READ
from steplens.ui.rendering import Fields, go_to, page_router, render

router = page_router()
# Browsers read a second slash or a backslash as the start of a host, and skip tabs and line breaks.
_OWN_PAGE = re.compile(r"/(?![/\\])[!-~]*")


@router.get("/signin")
def sign_in_page(request: Request, next: str = "/") -> Response:
    if request.app.state.gate.is_open:
        return go_to(request, _own(next))
    return render(request, "signin.html", next=_own(next), problem=None)


@router.post("/signin")
def sign_in(request: Request, fields: Fields) -> Response:
    gate: Gate = request.app.state.gate
    token, wanted = fields.get("key", "").strip(), _own(fields.get("next", "/"))
    key = gate.key_in_header(f"Bearer {token}")
    if problem := READ.refusal(key) if key else WRONG_KEY:
        return render(request, "signin.html", 403 if key else 401, next=wanted, problem=problem)
    response = go_to(request, wanted)
    # Behind a proxy, only the browser's own word says that the page came over TLS.
    is_secure = request.headers.get("origin", request.url.scheme).startswith("https")
    response.set_cookie(
        COOKIE, gate.cookie_for(token), SIGN_IN_SECONDS, secure=is_secure, httponly=True, samesite="lax"
    )
    return response


@router.post("/signout")
def sign_out(request: Request) -> Response:
    response = go_to(request, "/signin")
    response.delete_cookie(COOKIE, httponly=True)
    return response


def _own(url: str) -> str:
    return url if _OWN_PAGE.fullmatch(url) else "/"
