"""Failures that users are told about. Each interface maps them to its own status codes."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError


class SteplensError(Exception):
    """A failure whose message is written for the user."""


class InvalidInput(SteplensError, ValueError):
    """The input cannot be used, and sending it again will not help."""


class TooLarge(InvalidInput):
    """The input is past a stated limit."""


class NotFound(SteplensError):
    """The named object does not exist."""


class Conflict(SteplensError):
    """The request does not fit the object's present state."""


class Unavailable(SteplensError):
    """Overload or a storage fault: the same request may succeed later."""


def validated[Model: BaseModel](model: type[Model], fields: Any) -> Model:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InvalidInput(describe_problems(error.errors())) from None


def describe_problems(errors: Iterable[Mapping[str, Any]], most: int = 5) -> str:
    """Pydantic's errors as `interactions[2].type: what is wrong`."""
    problems = []
    for error in errors:
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"]).lstrip(".")
        message = "unknown field" if error["type"] == "extra_forbidden" else error["msg"].removeprefix("Value error, ")
        problems.append(f"{path}: {message}" if path else message)
    more = f"; and {len(problems) - most} more" if len(problems) > most else ""
    return "; ".join(problems[:most]) + more
