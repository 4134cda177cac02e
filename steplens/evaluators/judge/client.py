"""Asks a model for a structured answer, within a concurrency limit and a budget."""

import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from pydantic import BaseModel
lazy import openai

from steplens.evaluators.judge.budget import Budget, Charge, priced
from steplens.evaluators.judge.errors import JudgeDown, JudgeError
from steplens.evaluators.judge.quoting import DATA_NOTICE
from steplens.evaluators.judge.replies import read_reply
from steplens.evaluators.judge.settings import JudgeSettings
from steplens.schemas.errors import InvalidInput
from steplens.schemas.jsontext import as_text
from steplens.schemas.judge import Spending
lazy from steplens.evaluators.judge.endpoint import Busy, Completion, Endpoint

Content = str | Sequence[Mapping[str, Any]]
"""Text, or OpenAI content parts."""

REPLY_ATTEMPTS = 3
BUSY_ATTEMPTS = 4
_FIRST_WAIT_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 60
_IMAGE_TOKENS = 50_000  # more than any provider counts for one image
_TEMPLATE_TOKENS = 200
_BYTES_A_TOKEN = 4


@dataclass(slots=True)
class Answer[Reply: BaseModel]:
    reply: Reply
    raw: str
    spent: Spending
    """Over all attempts."""


class Judge:
    """Safe to share between threads."""

    def __init__(self, settings: JudgeSettings, budget: Budget | None = None) -> None:
        if not settings.model:
            raise InvalidInput("no judge is configured; set STEPLENS_JUDGE_MODEL")
        self.model = settings.model
        self.settings = settings
        self.budget = budget
        self._slots = threading.BoundedSemaphore(settings.concurrency)
        self._closed = threading.Event()
        self._not_before = 0.0

    def ask[Reply: BaseModel](self, instructions: str, content: Content, reply: type[Reply]) -> Answer[Reply]:
        """Logged text in `content` has to be `quoted`. The notice on quoted text and the schema are added here."""
        system, spent, raw = system_prompt(instructions, reply), Spending(), ""
        most_tokens, complaint = self.settings.reply_tokens, ""
        try:
            for _ in range(REPLY_ATTEMPTS):
                completion, cost = self._complete(system + complaint, content, _schema(reply), most_tokens)
                spent, raw = spent + cost, completion.text
                try:
                    return Answer(read_reply(raw, reply), raw, spent)
                except InvalidInput as error:
                    problem = f"it was cut off at {most_tokens:,} tokens" if completion.is_cut else str(error)
                complaint = f"\n\nYour last reply could not be used: {problem}. Be brief, and keep to the schema."
                most_tokens *= 2 if completion.is_cut else 1
            raise JudgeError(f"the judge's reply could not be used in {REPLY_ATTEMPTS} attempts: {problem}")
        except JudgeError as error:
            error.raw, error.spent = raw, spent
            raise

    def close(self) -> None:
        """Ends every wait, and starts no more calls."""
        self._closed.set()

    @cached_property
    def _endpoint(self) -> Endpoint:
        return Endpoint(self.settings)

    def _complete(
        self, system: str, content: Content, schema: dict[str, Any], most_tokens: int
    ) -> tuple[Completion, Spending]:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": content}]
        text_bytes, images = _size(system, content)
        # No tokenizer makes more tokens than there are bytes. Some providers bill the schema as well.
        most_input = text_bytes + len(as_text(schema)) + images * _IMAGE_TOKENS + _TEMPLATE_TOKENS
        most = priced(self.settings, most_input, most_tokens)
        with self._slots:
            for attempt in range(BUSY_ATTEMPTS):
                self._await_turn()
                with self.budget.charging(most) if self.budget else nullcontext(Charge(most)) as charge:
                    try:
                        completion = self._endpoint.complete(messages, schema, most_tokens)
                    except JudgeError as error:
                        if not (isinstance(error, Busy) and error.may_be_billed):
                            charge.amount = Spending()
                        if not isinstance(error, Busy):
                            raise
                        busy = error
                    else:
                        guess = text_bytes // _BYTES_A_TOKEN, len(completion.text.encode()) // _BYTES_A_TOKEN, 0
                        charge.amount = priced(self.settings, *(completion.tokens or guess))
                        return completion, charge.amount
                if busy.wait is not None:
                    self._not_before = max(self._not_before, time.monotonic() + busy.wait)
                    if busy.wait > _LONGEST_WAIT_SECONDS:
                        break
                elif attempt + 1 < BUSY_ATTEMPTS:
                    self._closed.wait(_FIRST_WAIT_SECONDS * 2**attempt)
        raise JudgeDown(str(busy))

    def _await_turn(self) -> None:
        """A `Retry-After` holds back every thread, since they share the rate limit."""
        wait = self._not_before - time.monotonic()
        if wait > _LONGEST_WAIT_SECONDS:
            raise JudgeDown(f"the judge's endpoint asked for a pause, of which {wait:.0f} seconds are left")
        if self._closed.wait(max(wait, 0)):
            raise JudgeDown("the server is shutting down")


def system_prompt(instructions: str, reply: type[BaseModel]) -> str:
    """The schema is spelt out too, because many endpoints enforce it without showing it, or ignore it."""
    return f"{instructions}\n\n{DATA_NOTICE}\n\nReply with one JSON object of this schema:\n{as_text(_schema(reply))}"


@lru_cache(maxsize=256)
def _schema(reply: type[BaseModel]) -> dict[str, Any]:
    return openai.pydantic_function_tool(reply)["function"]["parameters"]


def _size(system: str, content: Content) -> tuple[int, int]:
    """Bytes of text, and the number of other parts."""
    texts = [content] if isinstance(content, str) else [part.get("text") for part in content]
    return sum(len(text.encode()) for text in (system, *texts) if text), sum(text is None for text in texts)
