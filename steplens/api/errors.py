"""Answers failures with a status and a message that names the cause."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from steplens.schemas.errors import (
    Conflict,
    InvalidInput,
    NotFound,
    SteplensError,
    TooLarge,
    Unavailable,
    describe_problems,
)

RETRY_SECONDS = 1


class UnsupportedMedia(InvalidInput):
    """The body's type or encoding is not one that the route reads."""


class UnreadableBody(InvalidInput):
    """The body cannot be decompressed or parsed."""


class Problem(BaseModel):
    detail: str


_STATUSES = {
    UnreadableBody: 400,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    UnsupportedMedia: 415,
    InvalidInput: 422,
    Unavailable: 503,
}


def status_of(error: Exception) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)


def headers_for(status: int) -> dict[str, str]:
    return {"Retry-After": str(RETRY_SECONDS)} if status == 503 else {}


def problem(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, headers_for(status))


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(SteplensError)
    async def refuse(_: Request, error: SteplensError) -> Response:
        return problem(status_of(error), str(error))

    @app.exception_handler(RequestValidationError)
    async def refuse_invalid(_: Request, error: RequestValidationError) -> Response:
        return problem(
            422, describe_problems({**each, "loc": each["loc"][1:] or each["loc"]} for each in error.errors())
        )

    @app.exception_handler(ClientDisconnect)
    async def give_up(_: Request, __: ClientDisconnect) -> Response:
        return problem(400, "the client hung up")
