"""One request to an OpenAI-compatible endpoint, in the dialect that the endpoint accepts."""

import re
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from time import time
from typing import Any

import openai

from steplens.evaluators.judge.errors import JudgeDown, JudgeError, PromptTooLong
from steplens.evaluators.judge.settings import JudgeSettings
from steplens.schemas.errors import InvalidInput
from steplens.schemas.jsontext import as_text, loads

_OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input|request) (is )?too (long|large)|too many (input )?tokens"
    r"|maximum (number of tokens|model length|prompt length)|input token count",
    re.I,
)
_ABOUT_FORMAT = re.compile(r"response[_ ]format|json[_ ](schema|object|mode)|structured output|grammar", re.I)
_ABOUT_THE_REQUEST = (400, 413, 415, 422)
_LONGEST_CAUSE = 400


class Busy(JudgeDown):
    """Worth trying again soon."""

    wait: float | None = None
    may_be_billed = False


@dataclass(slots=True)
class Completion:
    text: str
    is_cut: bool
    tokens: tuple[int, int, int] | None
    """Input, output and cached tokens, if the endpoint counts them."""


class _Client(openai.OpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """The library would add what OPENAI_ORG_ID, OPENAI_PROJECT_ID and OPENAI_CUSTOM_HEADERS hold."""
        json = "application/json"
        return {"Accept": json, "Content-Type": json, "User-Agent": "steplens", **self.auth_headers}


class Endpoint:
    def __init__(self, settings: JudgeSettings) -> None:
        self._model = settings.model or ""
        self._secret = settings.api_key.get_secret_value().strip() if settings.api_key else ""
        self._refused: set[str] = set()
        # The library takes whatever is not given here from the OPENAI_* variables.
        self._client = _Client(
            api_key=self._secret or "none",
            admin_api_key="",
            base_url=str(settings.base_url),
            timeout=openai.Timeout(settings.timeout_seconds, connect=min(settings.timeout_seconds, 10)),
            max_retries=0,
        )

    def complete(self, messages: list[Any], schema: dict[str, Any], most_tokens: int) -> Completion:
        """An option that the endpoint refuses gives way to the next of its kind, for this and all later requests."""
        json_schema = {"name": "reply", "schema": schema, "strict": True}
        kinds: tuple[dict[str, dict[str, Any]], ...] = (
            {"temperature": {"temperature": 0}},
            {name: {name: most_tokens} for name in ("max_tokens", "max_completion_tokens")},
            {
                "json_schema": {"response_format": {"type": "json_schema", "json_schema": json_schema}},
                "json_object": {"response_format": {"type": "json_object"}},
            },
        )
        while True:
            usable = ([each for each in kind.items() if each[0] not in self._refused] for kind in kinds)
            chosen = dict(each[0] for each in usable if each)
            options = {name: value for option in chosen.values() for name, value in option.items()}
            try:
                create = self._client.chat.completions.with_raw_response.create
                return _completion(create(model=self._model, messages=messages, **options).content)
            except openai.APIStatusError as error:
                self._refused.add(self._refused_option(error, list(chosen)))
            except openai.APIConnectionError as error:
                cause = error.__cause__ or error
                busy = Busy(f"the judge did not answer ({type(cause).__name__}: {self._safe(str(cause))})")
                busy.may_be_billed = not type(cause).__name__.startswith(("Connect", "LocalProtocol", "Proxy"))
                raise busy from None

    def _refused_option(self, error: openai.APIStatusError, sent: list[str]) -> str:
        """Raises what the error means, unless it names an option."""
        status, body = error.status_code, as_text(error.body)[:10_000]
        message = error.body.get("message") if isinstance(error.body, dict) else None
        cause = f"the judge answered {status}: {self._safe(as_text(message) or body)}"
        if status == 413 or (status in (*_ABOUT_THE_REQUEST, 500) and _OVERFLOW.search(body)):
            raise PromptTooLong(cause) from None
        if status in (*_ABOUT_THE_REQUEST, 501):
            for option in sent:
                if _ABOUT_FORMAT.search(body) if option.startswith("json") else option in body:
                    return option
            raise JudgeError(cause) from None
        if status not in (408, 409, 429) and status < 500:
            raise JudgeDown(cause) from None
        busy = Busy(cause)
        busy.wait = _seconds(error.response.headers.get("retry-after", ""))
        raise busy from None

    def _safe(self, cause: str) -> str:
        """Causes are shown to every reader of a project, and some endpoints repeat the key."""
        return " ".join((cause.replace(self._secret, "[key]") if self._secret else cause)[:_LONGEST_CAUSE].split())


def _completion(body: bytes) -> Completion:
    try:
        whole = loads(body)
        choice, usage = whole["choices"][0], whole.get("usage") or {}
        text = choice["message"].get("content") or choice["message"].get("refusal") or ""
        if isinstance(text, list):
            text = "".join(part.get("text", "") for part in text)
        tokens = None
        if prompt := int(usage.get("prompt_tokens") or 0):
            # Some endpoints count thinking in the total alone.
            written = max(int(usage.get("completion_tokens") or 0), int(usage.get("total_tokens") or 0) - prompt)
            tokens = prompt, written, int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
        return Completion(as_text(text), choice.get("finish_reason") == "length", tokens)
    except InvalidInput, LookupError, TypeError, ValueError, AttributeError:
        raise Busy("the judge's answer is not a chat completion; check STEPLENS_JUDGE_BASE_URL") from None


def _seconds(retry_after: str) -> float | None:
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", retry_after):
        return float(retry_after)
    moment = parsedate_tz(retry_after)
    return max(mktime_tz(moment) - time(), 0) if moment else None
