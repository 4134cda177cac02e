"""A session as the agent logs it: one span for the block, and one for each interaction."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self, TypedDict, Unpack
from uuid import UUID, uuid4

from opentelemetry import context, trace
from pydantic import ValidationError

from steplens.schemas.attributes import ENVIRONMENT, INTERACTION, METADATA, SESSION_ID, TOOLS, VERSION
from steplens.schemas.jsontext import as_text
from steplens.schemas.logged import MAX_NAME_LENGTH, LoggedInteraction
from steplens.sdk.definitions import FunctionTool, Toolbox
from steplens.sdk.losses import harmless, note_loss
from steplens.sdk.tracing import configuration
from steplens.sdk.values import snapshot, text_of


class Details(TypedDict, total=False):
    """What any interaction may carry. The fields mean what they do in `POST /v1/sessions`."""

    id: str
    input: Any
    full_prompt: str
    history: str | Sequence[Any]
    steps: Mapping[str, Any]
    agent: str
    model: str
    input_tokens: int | None
    output_tokens: int | None
    started_at: datetime | float
    ended_at: datetime | float
    metadata: Mapping[str, Any]
    scores: Mapping[str, float]


@dataclass(slots=True)
class _Run:
    """A call of a decorated tool."""

    session: Session
    steps: list[dict[str, str]] = field(default_factory=list)
    result: Any = None
    is_over: bool = False


_session: ContextVar[Session | None] = ContextVar("steplens_session", default=None)
_run: ContextVar[_Run | None] = ContextVar("steplens_run", default=None)


def current_session() -> Session | None:
    return _session.get()


class Session:
    """Logs a conversation or task, under `with` or `async with`. Opening an id again continues that session.

    `tools` are functions, or OpenAI or Anthropic definitions. No method blocks or raises.
    """

    def __init__(
        self,
        id: str | int | UUID | None = None,
        *,
        input: Any = None,
        full_prompt: str | None = None,
        tools: Iterable[Callable[..., Any] | Mapping[str, Any]] | None = None,
        version: str | None = None,
        environment: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        configured = configuration()
        self.id = _name(id) or uuid4().hex
        self.full_prompt = full_prompt
        self.metadata = dict(metadata or {})
        """Sent when the block ends, so it can be added to until then."""
        self._tracer = configured.tracer
        # Every span has these, so that a session is in its place while it is still running.
        labels = {VERSION: version or configured.version, ENVIRONMENT: environment or configured.environment}
        self._labels = {SESSION_ID: self.id} | {key: _name(value) for key, value in labels.items() if value}
        self._toolbox = Toolbox(tools)
        self._input: str | None = None
        self._plan: str | None = None
        self._steps: deque[dict[str, str]] = deque()
        self._last_ns = 0
        self._span: trace.Span = trace.INVALID_SPAN
        self._context = context.Context()
        self._exits = ExitStack()
        if input is not None:
            self.user(input)

    def __enter__(self) -> Self:
        with harmless():
            # A session inside another gets a trace of its own, or the server would take it for a part of the outer.
            outer = context.Context() if _session.get() else context.get_current()
            self._span = self._tracer.start_span("session", outer, attributes=self._labels, start_time=self._now())
            self._context = trace.set_span_in_context(self._span, context.Context())
            if self._span.is_recording():
                self._exits.callback(context.detach, context.attach(_shared(self._span, outer)))
            self._exits.callback(_session.reset, _session.set(self))
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with suppress(ValueError):  # a generator can be closed in another context than it began in
            self._exits.close()
        with harmless():
            if isinstance(error, Exception):
                self._span.set_status(trace.StatusCode.ERROR, text_of(error))
                self.metadata.setdefault("error", type(error).__name__)
            for step in self._take_steps():
                self._span.add_event(step["name"], {"value": step["value"]})
            if self.metadata:
                self._span.set_attribute(METADATA, text_of(self.metadata))
            self._span.end(self._now())

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.__exit__(kind, error, traceback)

    def user(self, message: Any) -> None:
        """Begin a new turn with the user's next message."""
        self._input = text_of(message)

    def plan(self, text: Any) -> None:
        """Note the model's reasoning for the next tool call."""
        self._plan = text_of(text)

    def step(self, name: str, value: Any = None) -> None:
        """Note an intermediate step of the decorated tool that is running, or else of the next interaction."""
        run = self._enclosing_run()
        (run.steps if run else self._steps).append(_step(name, value))

    def tool_use(
        self,
        name: str,
        arguments: Mapping[str, Any] | str | None = None,
        response: Any = None,
        *,
        plan: Any = None,
        error: bool | BaseException | None = None,
        **details: Unpack[Details],
    ) -> None:
        """Log a tool call. `arguments` may be the model's JSON text. Without `error`, the response decides."""
        with harmless():
            self._toolbox.use(_name(name))
            if "input" in details:
                self.user(details["input"])
            if response is None and isinstance(error, BaseException):
                response = error
            fields = self._tool_fields(_name(name), snapshot({} if arguments is None else arguments))
            fields["output"] = fields["output"] if plan is None else text_of(plan)
            fields["tool_response"] = None if response is None else text_of(response)
            fields["error"] = None if error is None else error is not False
            self._log(_name(name), fields, details)

    def generation(self, output: Any, **details: Unpack[Details]) -> None:
        """Log a reply."""
        with harmless():
            fields = self._fields("generation") | {"output": text_of(output)}
            # An input that is given again after a reply would begin a new turn.
            self._input = self._plan = None
            self._log("generation", fields, details)

    @contextmanager
    def _running(self, tool: FunctionTool, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Iterator[_Run]:
        # The arguments are copied first, since the tool may change them.
        name, arguments = _name(tool.name), snapshot(tool.arguments(args, kwargs))
        outer = self._enclosing_run()
        fields = {} if outer else self._tool_fields(name, arguments)
        run, start_ns, failure = _Run(self), self._now(), None
        token = _run.set(run)
        try:
            yield run
        except BaseException as error:
            failure = error
            raise
        finally:
            run.is_over = True
            with suppress(ValueError):
                _run.reset(token)
            with harmless():
                response = text_of(run.result if failure is None else failure)
                if outer:  # no model chose this call, so it is not scored as if one had
                    outer.steps += [*run.steps, _step(name, {"arguments": arguments, "response": response})]
                else:
                    self._toolbox.use(name, tool)
                    fields["steps"] += run.steps
                    fields |= {"tool_response": response, "error": None if failure is None else True}
                    self._log(name, fields, {}, start_ns)

    def _enclosing_run(self) -> _Run | None:
        run = _run.get()
        return run if run and run.session is self and not run.is_over else None

    def _fields(self, kind: str) -> dict[str, Any]:
        prompt = None if self.full_prompt is None else text_of(self.full_prompt)
        return {"type": kind, "input": self._input, "full_prompt": prompt, "steps": self._take_steps()}

    def _tool_fields(self, name: str, arguments: Any) -> dict[str, Any]:
        plan, self._plan = self._plan, None
        return self._fields("tool_use") | {"output": plan, "action": {"name": name, "arguments": arguments}}

    def _take_steps(self) -> list[dict[str, str]]:
        steps = []
        with suppress(IndexError):
            while self._steps:
                steps.append(self._steps.popleft())
        return steps

    def _log(self, name: str, fields: dict[str, Any], details: Details, start_ns: int | None = None) -> None:
        fields |= {key: snapshot(value) for key, value in details.items() if key != "steps"}
        fields["steps"] += [_step(*each) for each in dict(details.get("steps") or {}).items()]
        interaction, end_ns = _valid(fields), self._now()
        attributes = self._labels | {INTERACTION: interaction.model_dump_json(exclude_none=True)}
        if definitions := self._toolbox.take_unsent():
            attributes[TOOLS] = as_text(definitions)
        span = self._tracer.start_span(name, self._context, attributes=attributes, start_time=start_ns or end_ns)
        if interaction.error:
            span.set_status(trace.StatusCode.ERROR)
        span.end(end_ns)

    def _now(self) -> int:
        """Interactions are put in order by time, so no two get the same, however coarse the clock."""
        self._last_ns = now = max(time.time_ns(), self._last_ns + 1000)
        return now


session = Session


def _shared(span: trace.Span, outer: context.Context) -> context.Context:
    """The context in which a framework's spans join the session. An unsampled trace stays unsampled."""
    own, parent = span.get_span_context(), trace.get_current_span(outer).get_span_context()
    flags = parent.trace_flags if parent.is_valid else own.trace_flags
    shared = trace.SpanContext(own.trace_id, own.span_id, False, flags, parent.trace_state)
    return trace.set_span_in_context(trace.NonRecordingSpan(shared))


def _valid(fields: dict[str, Any]) -> LoggedInteraction:
    """A bad detail costs only itself."""
    fields = {key: value for key, value in fields.items() if value is not None}
    try:
        return LoggedInteraction.model_validate(fields)
    except ValidationError as error:
        for key, problem in {str(each["loc"][0]): each["msg"] for each in error.errors()}.items():
            note_loss(f"left `{key}` out of {{}} interactions: {problem}")
            del fields[key]
        return LoggedInteraction.model_validate(fields)


def _step(name: str, value: Any) -> dict[str, str]:
    return {"name": _name(name), "value": text_of(value)}


def _name(value: Any) -> str:
    return text_of(value)[:MAX_NAME_LENGTH]
