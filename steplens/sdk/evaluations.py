"""Evaluate an agent from Python: in a script, in pytest, or for `steplens eval`."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import aclosing, suppress
from itertools import count
from typing import Any
from uuid import UUID

from opentelemetry import trace
from pydantic_core import to_json

from steplens.experiments.agents.callers import Caller, Function
from steplens.experiments.agents.configs import check_agent
from steplens.experiments.agents.secrets import shown
from steplens.experiments.checks import numbered
from steplens.experiments.engine import drive, in_thread, watched
from steplens.experiments.local import run_locally
from steplens.schemas.agents import AgentSpec, Attempt, ClientRun, SetDefinition
from steplens.schemas.errors import InvalidInput, SteplensError, Unavailable, validated
from steplens.schemas.evaluations import CaseContent, RunList, RunReport
from steplens.schemas.filters import MAX_PAGE
from steplens.schemas.records import DEFAULT_PROJECT
from steplens.sdk.client import Client
from steplens.sdk.tracing import flush

Cases = Iterable[CaseContent | Mapping[str, Any]]
OnProgress = Callable[[int], object]

_REQUEST_BYTES = 8 * 2**20
_OUTAGE_SECONDS = 60


def evaluate(agent: Function | Mapping[str, Any], cases: Cases, **options: Any) -> RunReport:
    """Run `evaluate_async` to its end."""
    return asyncio.run(evaluate_async(agent, cases, **options))


async def evaluate_async(
    agent: Function | Mapping[str, Any], cases: Cases, *, client: Client | None = None, **options: Any
) -> RunReport:
    """Put each case's inputs to the agent, and score its answers.

    `agent` is a callable, sync or async, or the fields of an agent config, whose `function` may be a callable.
    With a `client`, its server scores the answers and keeps the run and its sessions; without, it all happens here.
    `options` are those of a set file: `name`, `rubric`, `trajectory`, `repetitions`, `concurrency`, and so on.
    """
    fields: dict[str, Any] = dict(agent) if isinstance(agent, Mapping) else {"function": agent}
    function = fields["function"] if callable(fields.get("function")) else None
    if function:
        named = function if hasattr(function, "__qualname__") else type(function)
        fields["function"] = f"{named.__module__}:{named.__qualname__}"
    elif "function" in fields:
        raise InvalidInput("function: give the callable itself")
    name = options.pop("name", None) or fields.get("name") or fields.get("function") or "agent"
    spec = validated(AgentSpec, {"name": name} | fields)
    checked = check_agent(spec).check_all(numbered(cases))
    definition = validated(SetDefinition, options | {"name": name, "agent": spec, "cases": checked})
    return await run_definition(definition, function, client, on_progress=lambda _: None)


async def run_definition(
    definition: SetDefinition, function: Function | None, client: Client | None, on_progress: OnProgress
) -> RunReport:
    """The agent is always called from this process, so its secrets never leave it."""
    if client is None:
        return await run_locally(definition, function, on_progress)
    body = dict(definition) | {"agent": shown(definition.agent)}
    started = await asyncio.to_thread(client.request, "POST", "/v1/evaluation_results", body)
    run = _Remote(client, ClientRun.model_validate_json(started.content), on_progress)

    async def work(number: int) -> Attempt:
        return await caller.attempt(number, definition.cases[number // definition.repetitions].inputs)

    try:
        async with aclosing(Caller(definition.agent, run.id, function)) as caller:
            numbers = range(len(definition.cases) * definition.repetitions)
            await watched(drive(numbers, work, run.deliver, definition.concurrency), run.keep_alive())
    except _Ended:
        pass
    except BaseException:
        with suppress(SteplensError):
            client.request("POST", f"{run.path}/cancel")
        raise
    return await asyncio.to_thread(client.get, RunReport, run.path)


def find_run(client: Client, definition: SetDefinition, name: str, project: str | None) -> str | None:
    """The id that `name` is, or else that of the newest completed run of this set whose version it is."""
    with suppress(ValueError):
        if str(UUID(name)) == name:
            return name
    wanted = ("COMPLETED", name, definition.name, definition.agent.name)
    for offset in count(0, MAX_PAGE):
        page = client.get(
            RunList, "/v1/evaluation_results", project=project or DEFAULT_PROJECT, limit=MAX_PAGE, offset=offset
        ).data
        for run in page:
            if (run.run_status, run.version, run.eval_set_name, run.agent_name) == wanted:
                return run.id
        if len(page) < MAX_PAGE:
            break
    return None


class _Ended(Exception):
    """The server has ended the run."""


class _Remote:
    def __init__(self, client: Client, started: ClientRun, on_progress: OnProgress) -> None:
        self.id, self.path = started.id, f"/v1/evaluation_results/{started.id}"
        self._client, self._heartbeat_seconds, self._on_progress = client, started.heartbeat_seconds, on_progress
        self._done = 0

    def deliver(self, attempts: list[Attempt]) -> None:
        # The agent's own spans go first, so that its sessions are whole when the run ends.
        flush()
        if flush_provider := getattr(trace.get_tracer_provider(), "force_flush", None):
            flush_provider()
        self._send_in_parts(attempts)
        self._done += len(attempts)
        self._on_progress(self._done)

    async def keep_alive(self) -> None:
        # From a thread, because an async agent that blocks would hold up a task.
        stopped = threading.Event()

        def beat() -> None:
            while not stopped.wait(self._heartbeat_seconds):
                self._send([])

        try:
            await in_thread(beat)
        finally:
            stopped.set()

    def _send_in_parts(self, attempts: list[Attempt]) -> None:
        if (half := len(attempts) // 2) and len(to_json(attempts)) > _REQUEST_BYTES:
            self._send_in_parts(attempts[:half])
            self._send_in_parts(attempts[half:])
        else:
            self._send(attempts)

    def _send(self, attempts: list[Attempt]) -> None:
        """Outlasts a restart of the server."""
        deadline = time.monotonic() + _OUTAGE_SECONDS
        while True:
            try:
                reply = self._client.request("POST", f"{self.path}/attempts", {"attempts": attempts})
                break
            except Unavailable:
                if time.monotonic() > deadline:
                    raise
                time.sleep(1)
        if ClientRun.model_validate_json(reply.content).run_status == "ERROR":
            raise _Ended
