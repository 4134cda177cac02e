"""Keeps an agent's headers, API key and URL credentials out of all that is shown, stored with a run, or hashed."""

import re
from base64 import b64encode
from typing import Any
from urllib.parse import unquote, unquote_plus, urlsplit

from steplens.schemas.agents import AgentSettings, AgentSpec
from steplens.schemas.errors import InvalidInput, validated
from steplens.schemas.evaluations import content_hash

MASK = "***"
URL_FIELDS = ("url", "base_url")

_SECRET_NAME = re.compile(r"key|token|secret|sig|code|pass|pwd|auth|cred|jwt|bearer|cookie|session", re.I)
_SHORTEST_SECRET = 6
_SHORTEST_UNNAMED_SECRET = 16
_PLAIN_HEADERS = ("accept", "content-type", "host", "user-agent")
_NOT_HASHED = {"name", "description", "timeout_seconds"}


def masked_url(url: str) -> str:
    parts = urlsplit(url)
    _, at, host = parts.netloc.rpartition("@")
    pairs = (pair.partition("=") for pair in parts.query.split("&"))
    query = "&".join(
        name + sign + (MASK if sign and _SECRET_NAME.search(name) else value) for name, sign, value in pairs
    )
    return parts._replace(netloc=f"{MASK}@{host}" if at else host, query=query, fragment="").geturl()


def shown(agent: AgentSpec) -> dict[str, Any]:
    """The fields of AgentSettings."""
    fields = agent.model_dump(mode="json", include=set(AgentSettings.model_fields))
    return fields | {name: masked_url(fields[name]) for name in URL_FIELDS if fields[name]}


def agent_hash(agent: AgentSpec) -> str:
    return content_hash({name: value for name, value in shown(agent).items() if value and name not in _NOT_HASHED})


def with_changes(agent: AgentSpec, changes: dict[str, Any]) -> AgentSpec:
    """Secrets that are not given again are kept only while the URL stays the same."""
    fields, before = agent.model_dump(), shown(agent)
    moved = {name: changes[name] for name in URL_FIELDS if changes.get(name, before[name]) != before[name]}
    if any(MASK in str(url) for url in moved.values()):
        raise InvalidInput(f"the URL has changed, so write its credentials again in place of {MASK}")
    if any(url != fields[name] for name, url in moved.items()):
        fields |= {"headers": {}, "api_key": None}
    return validated(AgentSpec, fields | {k: v for k, v in changes.items() if k not in URL_FIELDS} | moved)


def request_headers(agent: AgentSpec) -> dict[str, str]:
    parts = urlsplit(agent.url or agent.base_url or "")
    headers = {}
    if parts.username is not None:
        pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        headers["authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
    if agent.api_key:
        headers["authorization"] = f"Bearer {agent.api_key.strip()}"
    return headers | {name.lower(): value.strip() for name, value in agent.headers.items()}


class Scrubber:
    """Masks the secrets that an agent repeats, as servers do when they refuse a key."""

    def __init__(self, agent: AgentSpec) -> None:
        parts = urlsplit(agent.url or agent.base_url or "")
        named = [pair.partition("=")[::2] for pair in parts.query.split("&") if _SECRET_NAME.search(pair.split("=")[0])]
        named += [("password", parts.password or parts.username or ""), *request_headers(agent).items()]
        forms = {
            (name, form)
            for name, value in named
            for form in (value, unquote(value), unquote_plus(value), value.rpartition(" ")[2])
            if name not in _PLAIN_HEADERS and len(form) >= _SHORTEST_SECRET
        }
        self._in_errors = sorted({form for _, form in forms}, key=len, reverse=True)
        # A short value of a header such as `X-Tenant` may well be a word of a right answer.
        likely = {form for name, form in forms if _SECRET_NAME.search(name) or len(form) >= _SHORTEST_UNNAMED_SECRET}
        self._in_answers = sorted(likely, key=len, reverse=True)

    def error(self, text: str) -> str:
        return _without(self._in_errors, text)

    def answer(self, value: Any) -> Any:
        if not self._in_answers:
            return value
        if isinstance(value, dict):
            return {self.answer(key): self.answer(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.answer, value))
        return _without(self._in_answers, value) if isinstance(value, str) else value


def _without(secrets: list[str], text: str) -> str:
    for secret in secrets:
        text = text.replace(secret, MASK)
    return text
