"""Filters live in the URL. This reads them from it, and writes links that keep them."""

from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from pydantic import BaseModel

from steplens.api.access.gate import Gate
from steplens.api.access.policy import need_of
from steplens.api.context import project_of
from steplens.schemas.errors import InvalidInput
from steplens.schemas.session import OfSession

NONE = "(none)"
"""Stands for an empty name, because a form sends an empty value for "any"."""
PERIODS = {"24h": timedelta(hours=24), "7d": timedelta(days=7), "30d": timedelta(days=30), "90d": timedelta(days=90)}
_MAY_BE_EMPTY = ("version", "environment", "tool", "argument", "baseline", "candidate")
_SCOPE = ("project", "version", "environment", "period", "since", "until", "source", "metadata")


def asked[Model: BaseModel](request: Request, model: type[Model], **defaults: Any) -> Model:
    """The query as a model, within the project that the request may touch."""
    fields = dict(defaults)
    for name, value in request.query_params.multi_items():
        if name == "metadata" and value:
            fields.setdefault(name, []).append(value)
        elif value:
            fields[name] = "" if value == NONE and name in _MAY_BE_EMPTY else value
    if period := fields.pop("period", None):
        if period not in PERIODS:
            raise InvalidInput(f"period: one of {', '.join(PERIODS)}")
        # In whole minutes, so that the same page asks the same question of the store.
        fields.setdefault("since", datetime.now(UTC).replace(second=0, microsecond=0) - PERIODS[period])
    return model.model_validate(fields | {"project": project_of(request, fields.get("project"))})


class Links:
    """A parameter that is None is left out."""

    def __init__(self, request: Request) -> None:
        query = request.query_params
        self._request = request
        self._gate: Gate = request.app.state.gate
        self.project = project_of(request, query.get("project"))
        self.pairs = [(name, value) for name, value in query.multi_items() if value]
        self.given: dict[str, Any] = dict(self.pairs)
        if metadata := [value for name, value in self.pairs if name == "metadata"]:
            self.given["metadata"] = metadata

    def to(self, path: str, /, **parameters: Any) -> str:
        """Keeps the project."""
        written = {
            name: NONE if value == "" else f"{value:%Y-%m-%dT%H:%M:%SZ}" if isinstance(value, datetime) else value
            for name, value in ({"project": self.project} | parameters).items()
            if value is not None
        }
        return f"{path}?{urlencode(written, doseq=True)}" if written else path

    def within(self, path: str, /, **parameters: Any) -> str:
        """Keeps the project, version, environment, time and source."""
        return self.to(path, **{name: value for name, value in self.given.items() if name in _SCOPE} | parameters)

    def here(self, **changes: Any) -> str:
        """This page, from the start of its list unless a cursor is given."""
        return self.to(self._request.url.path, **self.given | {"cursor": None} | changes)

    def session(self, of: OfSession, part: str = "", **parameters: Any) -> str:
        return self.to(
            f"/session{part}", project=of.project, session_id=of.session_id, version=of.version, **parameters
        )

    def may_post(self, path: str) -> bool:
        """Whether the reader's key allows it. Pages leave out the forms that could only be refused."""
        need = need_of("POST", path, admins_set_agents=self._gate.settings.admins_set_agents)
        key = self._request.scope.get("key")
        return not (need and key and need.refusal(key))
