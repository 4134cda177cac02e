"""A typed client for the HTTP API."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any, Self
from urllib.parse import quote

import httpx
from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, to_json, to_jsonable_python

from steplens.schemas.errors import Conflict, InvalidInput, NotFound, SteplensError, TooLarge, Unavailable
from steplens.schemas.filters import MAX_PAGE
from steplens.schemas.logged import LoggedSession
from steplens.schemas.results import (
    Accepted,
    DiagnosisStats,
    EvaluatedSession,
    Page,
    Rollup,
    ScoredInteraction,
    SessionStats,
    Status,
    ToolStats,
)
from steplens.schemas.scores import ScoringRules

Sessions = LoggedSession | Mapping[str, Any] | Iterable[LoggedSession | Mapping[str, Any]]

DEFAULT_URL = "http://127.0.0.1:4318"
_ERRORS = {400: InvalidInput, 404: NotFound, 409: Conflict, 413: TooLarge, 422: InvalidInput, 503: Unavailable}
_ATTEMPTS_WHEN_BUSY, _BUSY_SECONDS = 8, 30


def server_url(url: str | None = None) -> str:
    url = (url or os.environ.get("STEPLENS_URL") or DEFAULT_URL).rstrip("/")
    return url if "://" in url else f"http://{url}"


def server_headers(project: str | None = None, api_key: str | None = None) -> dict[str, str]:
    project = project or os.environ.get("STEPLENS_PROJECT")
    api_key = (api_key or os.environ.get("STEPLENS_API_KEY", "")).strip()
    headers = {"x-steplens-project": quote(project or ""), "authorization": api_key and f"Bearer {api_key}"}
    return {name: value for name, value in headers.items() if value}


class Client:
    """Arguments default to `STEPLENS_URL`, `STEPLENS_PROJECT` and `STEPLENS_API_KEY`.

    Filters are keyword arguments with the names of the API's query parameters.
    """

    def __init__(self, url: str | None = None, *, project: str | None = None, api_key: str | None = None) -> None:
        self.url = server_url(url)
        try:
            self.http = httpx.Client(base_url=self.url, headers=server_headers(project, api_key), timeout=300)
        except httpx.InvalidURL as error:
            raise InvalidInput(f"{self.url!r} is not the address of a server: {error}") from None
        except UnicodeEncodeError:
            raise InvalidInput("the API key holds a character that no key has, such as a curly quote") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.http.close()

    def log(self, sessions: Sessions) -> Accepted:
        """Store sessions. They are on disk when this returns."""
        return Accepted.model_validate_json(self.request("POST", "/v1/sessions", _listed(sessions)).content)

    def evaluate(self, sessions: Sessions) -> list[EvaluatedSession]:
        """Score sessions without storing them."""
        reply = self.request("POST", "/v1/evaluate", _listed(sessions))
        return list(map(EvaluatedSession.model_validate, reply.json()))

    def annotate(self, session_id: str, **annotation: Any) -> None:
        """Takes `verdict`, `reason`, `interaction_id`, `scores` and `version`."""
        self.request("POST", "/v1/annotations", {"session_id": session_id, **annotation})

    def status(self) -> Status:
        return self.get(Status, "/v1/status")

    def wait_until_scored(self, timeout: float = 300) -> Status:
        deadline = time.monotonic() + timeout
        while (status := self.status()).pending:
            if time.monotonic() > deadline:
                raise Unavailable(f"{status.pending} sessions are still waiting for scores")
            time.sleep(0.1)
        return status

    def session(self, session_id: str, **filters: Any) -> Rollup:
        return self.get(Rollup, f"/v1/sessions/{quote(session_id, safe='').replace('.', '%2E')}", **filters)

    def sessions(self, **filters: Any) -> Iterator[Rollup]:
        """Every matching session, or the first `limit`."""
        return self.pages(Page[Rollup], "/v1/sessions", **filters)

    def interactions(self, **filters: Any) -> Iterator[ScoredInteraction]:
        return self.pages(Page[ScoredInteraction], "/v1/interactions", **filters)

    def stats(self, **filters: Any) -> list[SessionStats]:
        return self.get(Page[SessionStats], "/v1/stats", **filters).items

    def tool_stats(self, **filters: Any) -> list[ToolStats]:
        return self.get(Page[ToolStats], "/v1/stats/tools", **filters).items

    def diagnoses(self, **filters: Any) -> list[DiagnosisStats]:
        return self.get(Page[DiagnosisStats], "/v1/diagnoses", **filters).items

    def rules(self) -> ScoringRules:
        return self.get(ScoringRules, "/v1/rules")

    def set_rules(self, rules: ScoringRules) -> None:
        self.request("PUT", "/v1/rules", rules)

    def get[Model: BaseModel](self, model: type[Model], path: str, /, **query: Any) -> Model:
        return model.model_validate(self.request("GET", path, **query).json())

    def pages[Model: BaseModel](
        self, page: type[Page[Model]], path: str, /, limit: int | None = None, **query: Any
    ) -> Iterator[Model]:
        while limit != 0:
            found = self.get(page, path, **query, limit=min(limit or MAX_PAGE, MAX_PAGE))
            yield from found.items
            limit, query["cursor"] = limit and limit - len(found.items), found.next_cursor
            if not found.next_cursor:
                return

    def request(self, method: str, path: str, body: Any = None, /, **query: Any) -> httpx.Response:
        """Send `body` as JSON. A busy server is tried again; any other failure raises a SteplensError."""
        content = None if body is None else _encoded(body)
        headers = {"content-type": "application/json"} if content else {}
        return self.send(self.http.build_request(method, path, params=_params(query), content=content, headers=headers))

    def upload(self, path: str, content: bytes, media_type: str) -> httpx.Response:
        return self.send(self.http.build_request("POST", path, content=content, headers={"content-type": media_type}))

    def download(self, path: str, /, **query: Any) -> Iterator[bytes]:
        """A body of any size, a block at a time."""
        with closing(self.send(self.http.build_request("GET", path, params=_params(query)), stream=True)) as response:
            try:
                yield from response.iter_bytes()
            except httpx.TransportError as error:
                raise Unavailable(f"the download broke off ({error})") from None

    def send(self, request: httpx.Request, *, stream: bool = False) -> httpx.Response:
        # The server may itself have waited long before it answered that it is busy.
        deadline = time.monotonic() + _BUSY_SECONDS
        for attempts_left in reversed(range(_ATTEMPTS_WHEN_BUSY)):
            try:
                response = self.http.send(request, stream=stream)
            except httpx.TransportError as error:
                raise Unavailable(
                    f"cannot reach steplens at {self.url} ({error}). Is `steplens serve` running?"
                ) from None
            if response.is_success:
                return response
            response.read()
            if response.status_code != 503 or not attempts_left or time.monotonic() > deadline:
                break
            time.sleep(1)
        raise _ERRORS.get(response.status_code, SteplensError)(_detail(response))


def _listed(sessions: Sessions) -> list[Any]:
    return [sessions] if isinstance(sessions, LoggedSession | Mapping) else list(sessions)


def _params(query: Mapping[str, Any]) -> Any:
    return to_jsonable_python({name: value for name, value in query.items() if value is not None})


def _encoded(body: Any) -> bytes:
    try:
        return to_json(body)
    except PydanticSerializationError as error:
        raise InvalidInput(f"the body cannot be written as JSON: {error}") from None


def _detail(response: httpx.Response) -> str:
    try:
        return str(response.json()["detail"])
    except ValueError, KeyError, TypeError:
        return f"{response.url} answered {response.status_code}: {response.text[:300]}"
