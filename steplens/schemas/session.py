"""A session as assembly builds it and evaluators read it, whatever it was logged with."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, Literal, NamedTuple, Protocol, Self

from pydantic_core import to_json

from steplens.schemas.scores import Annotation, Scores

InteractionType = Literal["tool_use", "generation"]


class OfSession(Protocol):
    project: str
    session_id: str
    version: str


class SessionKey(NamedTuple):
    project: str
    session_id: str
    version: str

    @classmethod
    def of(cls, item: OfSession) -> Self:
        return cls(item.project, item.session_id, item.version)


@dataclass(slots=True)
class Tool:
    name: str
    description: str = ""
    parameters: dict[str, Any] | None = None
    """A JSON Schema, or None when only the name is known."""


@dataclass(slots=True)
class Step:
    name: str
    value: str


@dataclass(slots=True)
class Usage:
    """The tokens of one model call."""

    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    """The part of the input tokens that was read from the provider's cache."""


@dataclass(slots=True, frozen=True)
class Diagnosis:
    """Something about the telemetry that limits scoring, and how to change it."""

    code: str
    problem: str
    fix: str


@dataclass(slots=True, kw_only=True)
class Interaction:
    """One tool call (Tool Use) or one reply (Generation). Earlier interactions are its history."""

    type: InteractionType
    id: str = ""
    """Unique in its session, and stable as the session grows."""
    input: str = ""
    """The user's latest message."""
    output: str = ""
    """The plan of a Tool Use, or the reply of a Generation."""
    full_prompt: str = ""
    """The instructions in force, such as the system prompt. Interactions share one string."""
    history: str = ""
    """Logged history, or earlier context that no interaction of the session covers."""
    tools: Sequence[Tool] = ()
    """The tools on offer; empty when they are unknown. Interactions share one list."""

    action: str = ""
    tool_name: str = ""
    arguments: Any = None
    """An object; a list for positional arguments; the raw text if it does not parse; None if not captured."""
    tool_response: str | None = None
    """None when no result was seen, as opposed to an empty result."""
    error: bool = False

    turn: int = 0
    """Rises with each new message from the user."""
    model_call: int = 0
    """Rises with each model reply, so parallel tool calls share it."""
    agent: str = ""
    steps: Sequence[Step] = ()
    message_index: int | None = None
    span_id: str = ""
    model: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    start_ns: int | None = None
    end_ns: int | None = None
    metadata: dict[str, Any] | None = None
    annotation: Annotation | None = None
    logged_scores: Scores | None = None

    def fingerprint(self) -> str:
        """Changes when the content does, so that a verdict on older content is not applied to it."""
        content = (self.type, self.input, self.output, self.action, self.tool_response, self.error)
        return blake2b(to_json(content), digest_size=12).hexdigest()


@dataclass(slots=True, kw_only=True)
class Session:
    session_id: str
    project: str = ""
    version: str = ""
    environment: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    interactions: list[Interaction] = field(default_factory=list)
    closing_input: str = ""
    """What the user said after the last interaction, if anything."""
    usage: list[Usage] = field(default_factory=list)
    """One entry for each model call, none counted twice."""
    start_ns: int = 0
    end_ns: int = 0
    span_count: int = 0
    trace_ids: list[str] = field(default_factory=list)
    diagnoses: list[Diagnosis] = field(default_factory=list)
    annotation: Annotation | None = None

    def fingerprint(self) -> str:
        content = [interaction.fingerprint() for interaction in self.interactions]
        return blake2b(to_json(content), digest_size=12).hexdigest()
