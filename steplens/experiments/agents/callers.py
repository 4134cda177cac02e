"""Puts one case to an HTTP endpoint, a model or a Python callable."""

import asyncio
import inspect
import secrets
import time
from collections.abc import Callable
from contextlib import aclosing
from copy import deepcopy
from functools import partial
from typing import Any

import httpx
from opentelemetry import context, trace
from pydantic import ValidationError
from pydantic_core import to_json

from steplens.experiments.agents.addresses import CheckedTransport
from steplens.experiments.agents.answers import prompt_messages, read_answer, transcript
from steplens.experiments.agents.secrets import Scrubber, request_headers
from steplens.experiments.checks import check_nesting
from steplens.experiments.engine import in_thread
from steplens.schemas.agents import AgentSpec, Attempt
from steplens.schemas.errors import InvalidInput, SteplensError, TooLarge, describe_problems
from steplens.schemas.evaluations import Answer, trace_prefix
from steplens.schemas.jsontext import as_text, loads, parsed

Function = Callable[[Any], Any]

MAX_ANSWER_BYTES = 8 * 2**20
_LONGEST_ERROR = 1000
_BUSY_STATUSES = (429, 500, 502, 503, 504, 529)
_MODEL_RETRY_SECONDS = (1, 4, 15)


class Caller:
    def __init__(self, agent: AgentSpec, run_id: str, function: Function | None = None) -> None:
        self._agent, self._function = agent, function
        self._trace_prefix = trace_prefix(run_id)
        self._scrubber = Scrubber(agent)
        self._headers = {"content-type": "application/json", "user-agent": "steplens"} | request_headers(agent)
        # Certificates are slow to load, and only https uses them.
        self._tls = httpx.create_ssl_context(verify=_endpoint(agent).scheme == "https")
        self._idle = [] if function else [self._connect()]  # so that imports are no part of the first case's time

    async def attempt(self, number: int, inputs: Any) -> Attempt:
        """Whatever goes wrong becomes the answer's `error`."""
        agent = self._agent
        trace_id, span_id = self._trace_prefix + secrets.token_hex(8), secrets.token_hex(8)
        start_ns, began = time.time_ns(), time.perf_counter_ns()
        limit = asyncio.timeout(agent.timeout_seconds)
        try:
            async with limit:
                returned = await self._ask(inputs, trace_id, span_id)
            duration_ns = time.perf_counter_ns() - began
            check_nesting(returned, "its answer")
            answer, session = read_answer(agent, inputs, self._scrubber.answer(returned))
        except (Exception, SystemExit) as error:
            duration_ns = time.perf_counter_ns() - began
            cause = f"it took more than {agent.timeout_seconds:g} seconds" if limit.expired() else _cause(error)
            message = self._scrubber.error(cause)[:_LONGEST_ERROR]
            answer = Answer(error=message.encode(errors="replace").decode())
            session = transcript(agent, prompt_messages(agent, inputs), {})
        return Attempt(
            number=number,
            trace_id=trace_id,
            span_id=span_id,
            start_ns=start_ns,
            duration_ns=duration_ns,
            answer=answer,
            transcript=session,
        )

    async def aclose(self) -> None:
        for transport in self._idle:
            await transport.close()

    async def _ask(self, inputs: Any, trace_id: str, span_id: str) -> Any:
        if self._function:
            return await _call(self._function, inputs, trace_id, span_id)
        headers = self._headers | {"traceparent": f"00-{trace_id}-{span_id}-01"}
        body = to_json(inputs if self._agent.url else _model_request(self._agent, inputs))
        response, content = await self._post(headers, body)
        # An endpoint may have acted before it failed, so only a model is asked again.
        for seconds in () if self._agent.url else _MODEL_RETRY_SECONDS:
            if response.status_code in _BUSY_STATUSES:
                await asyncio.sleep(seconds)
                response, content = await self._post(headers, body)
        text = content.decode(response.encoding or "utf-8", "replace").removeprefix("\ufeff")
        if 300 <= response.status_code < 400:
            raise InvalidInput(f"it answered HTTP {response.status_code}, and redirects are not followed")
        if not response.is_success:
            raise InvalidInput(f"it answered HTTP {response.status_code}: {as_text(parsed(text))}")
        return loads(text) if text and "json" in response.headers.get("content-type", "") else parsed(text)

    async def _post(self, headers: dict[str, str], body: bytes) -> tuple[httpx.Response, bytearray]:
        # Each call under way has a transport to itself: the cost of a shared pool grows with its connections.
        transport = self._idle.pop() if self._idle else self._connect()
        content = bytearray()
        try:
            async with aclosing(await transport.post(headers, body)) as response:
                async for chunk in response.aiter_bytes():
                    content += chunk
                    _check_size(content)
            return response, content
        finally:
            self._idle.append(transport)

    def _connect(self) -> CheckedTransport:
        # Dropped before servers drop them, because a request on a closed connection fails its case.
        limits = httpx.Limits(keepalive_expiry=1)
        return CheckedTransport(_endpoint(self._agent), httpx.AsyncHTTPTransport(verify=self._tls, limits=limits))


def _endpoint(agent: AgentSpec) -> httpx.URL:
    url = httpx.URL(agent.url or agent.base_url or "").copy_with(userinfo=b"")
    return url if agent.url else url.copy_with(path=f"{url.path.rstrip('/')}/chat/completions")


async def _call(function: Function, inputs: Any, trace_id: str, span_id: str) -> Any:
    parent = trace.SpanContext(int(trace_id, 16), int(span_id, 16), True, trace.TraceFlags(trace.TraceFlags.SAMPLED))
    token = context.attach(trace.set_span_in_context(trace.NonRecordingSpan(parent), context.Context()))
    try:
        call = partial(function, deepcopy(inputs))
        returned = call() if inspect.iscoroutinefunction(function) else await in_thread(call)
        returned = await returned if inspect.isawaitable(returned) else returned
    finally:
        context.detach(token)
    content = to_json(returned, bytes_mode="base64", inf_nan_mode="null")
    _check_size(content)
    return loads(content)


def _model_request(agent: AgentSpec, inputs: Any) -> dict[str, Any]:
    request: dict[str, Any] = {"tools": agent.tools} if agent.tools else {}
    if agent.output_schema:
        named_schema = {"name": "output", "schema": agent.output_schema}
        request["response_format"] = {"type": "json_schema", "json_schema": named_schema}
    return request | agent.parameters | {"model": agent.model, "messages": prompt_messages(agent, inputs)}


def _check_size(content: bytes | bytearray) -> None:
    if len(content) > MAX_ANSWER_BYTES:
        raise TooLarge(f"its answer is over the limit of {MAX_ANSWER_BYTES // 2**20} MB")


def _cause(error: BaseException) -> str:
    if isinstance(error, ValidationError):
        return f"{error.title} is not valid ({describe_problems(error.errors())})"
    return str(error) if isinstance(error, SteplensError) else f"{type(error).__name__}: {error}".removesuffix(": ")
