"""Checks that every request passes before it reaches a route."""

import asyncio
import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from steplens.api.errors import problem
from steplens.settings import Settings

_LOOPBACK = re.compile(r"localhost|127(\.\d{1,3}){3}|\[::1\]")
READS = ("GET", "HEAD", "OPTIONS")
_SILENCE_SECONDS = 60


def is_loopback(host: str) -> bool:
    return host == "::1" or _LOOPBACK.fullmatch(host) is not None


class SameSite:
    """Keeps web pages on other sites from reading (by DNS rebinding) or writing through the user's browser."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._allowed = {name.strip().lower() for name in settings.allowed_hosts.split(",") if name.strip()}
        # Beyond loopback every request needs a key, so any name will do unless the operator lists some.
        self._any_host = not self._allowed and not is_loopback(settings.host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Health checks come by IP address, and learn nothing.
        is_guarded = scope["type"] == "http" and scope["path"] != "/healthz"
        refusal = self._refusal(scope["method"], Headers(scope=scope)) if is_guarded else None
        await (problem(403, refusal) if refusal else self._app)(scope, receive, send)

    def _refusal(self, method: str, headers: Headers) -> str | None:
        host = headers.get("host", "").lower()
        name = re.sub(r":\d+$", "", host)
        if not (self._any_host or name in self._allowed or is_loopback(name)):
            return f"this server does not answer to the host {name!r}; list it in STEPLENS_ALLOWED_HOSTS"
        if method in READS:
            return None
        if site := headers.get("sec-fetch-site"):
            is_foreign = site not in ("same-origin", "none")
        else:
            is_foreign = "origin" in headers and headers["origin"].lower().partition("://")[2] != host
        return "writes from another site are refused" if is_foreign else None


class BodyLimits:
    """Bounds the size of one body, and of all the bodies that are being handled at once."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._largest = settings.max_body_bytes
        self._too_large = problem(
            413, f"the body is over the limit of {settings.max_body_mb} MB (STEPLENS_MAX_BODY_MB)"
        )
        self._held = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] in READS:
            return await self._app(scope, receive, send)
        declared = Headers(scope=scope).get("content-length", "")
        if declared.isdigit() and int(declared) > self._largest:
            return await self._too_large(scope, receive, send)
        chunks: list[bytes] = []
        size = 0

        async def read_all() -> ASGIApp:
            nonlocal size
            while True:
                async with asyncio.timeout(_SILENCE_SECONDS):
                    message = await receive()
                if message["type"] != "http.request":
                    return problem(400, "the client hung up")
                chunks.append(message.get("body", b""))
                size, self._held = size + len(chunks[-1]), self._held + len(chunks[-1])
                if size > self._largest:
                    return self._too_large
                if self._held > 2 * self._largest:
                    return problem(503, "the server is overloaded")
                if not message.get("more_body"):
                    return self._app

        async def replay() -> Message:
            if not chunks:
                return await receive()
            body = b"".join(chunks)
            chunks.clear()
            return {"type": "http.request", "body": body}

        try:
            try:
                answer = await read_all()
            except TimeoutError:
                answer = problem(408, f"no more of the body came for {_SILENCE_SECONDS} seconds")
            return await answer(scope, replay, send)
        finally:
            self._held -= size
