"""What a span can stand for, whichever dialect it is written in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from steplens.ingest.messages import Message
from steplens.schemas.jsontext import parsed
from steplens.schemas.logged import LoggedInteraction
from steplens.schemas.session import Tool, Usage
from steplens.schemas.spans import Span


@dataclass(slots=True)
class Prompt:
    """A model call's input messages. They repeat the whole conversation, so each is read only when it is needed."""

    entries: Sequence[Any]
    read: Callable[[Any], Message]
    cut: bool = False
    """The newest messages are lost, so the last one here is not the last one sent."""


@dataclass(slots=True)
class ModelCall:
    prompt: Prompt
    reply: Message | None
    """None when it was not captured."""
    usage: Usage | None
    tools: Sequence[Tool] = ()
    model: str = ""
    instructions: str = ""
    """A system prompt that is given apart from the messages."""
    agent: str = ""
    asked_for_tools: bool = False
    """What the finish reason says, for a reply that was not captured."""
    answer_tool: str = ""
    """The tool through which the framework has the model give its reply."""
    pools_results: bool = False
    """The results of one reply's calls come back to the model as one text."""


@dataclass(slots=True)
class ToolRun:
    name: str
    arguments: Any
    """None when they were not captured; likewise the result."""
    result: str | None
    call_id: str = ""
    failed: bool = False
    """Said by the attributes. The span's status counts too."""
    definition: Tool | None = None


@dataclass(slots=True)
class Wrapper:
    """An agent, or any other known span that neither calls a model nor runs a tool itself."""

    is_agent: bool = False
    name: str = ""
    """The agent's name."""
    input: Any = None
    """As it was logged, like the output: they are seldom needed, and often hold a whole conversation."""
    output: Any = None
    usage: Usage | None = None
    tools: Sequence[Tool] = ()
    label: str = ""
    """The name of what may be an agent, and is one if a tool runs it directly."""
    accumulates: bool = False
    """The usage is a running total over the agent's turns."""


Reading = ModelCall | ToolRun | Wrapper | LoggedInteraction


class Source:
    """A span while a dialect reads it, with a note of whether any of it was cut off."""

    __slots__ = ("attributes", "cuts", "span")

    def __init__(self, span: Span) -> None:
        self.span = span
        self.attributes = span.attributes
        self.cuts = 0

    def json(self, value: Any) -> Any:
        """The value of an attribute that should hold JSON; as much as can be read if it was cut off."""
        value = parsed(value)
        if isinstance(value, str) and value.startswith(('{"', '[{"', '["', '[[{"')):
            try:
                from_json(value)
            except ValueError as error:
                if str(error).startswith("EOF"):
                    self.cuts += 1
                    return from_json(value, allow_partial="trailing-strings")
        return value
