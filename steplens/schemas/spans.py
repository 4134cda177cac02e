"""A span, decoded from either OTLP encoding."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Event:
    """A span event, or a log record that belongs to the span."""

    name: str
    time_ns: int
    attributes: dict[str, Any]
    body: Any = None


@dataclass(slots=True, kw_only=True)
class Span:
    trace_id: str
    span_id: str
    parent_id: str = ""
    name: str = ""
    start_ns: int = 0
    end_ns: int = 0
    failed: bool = False
    status_message: str = ""
    scope: str = ""
    """The name of the instrumentation that made the span."""
    attributes: dict[str, Any] = field(default_factory=dict)
    dropped_attributes: int = 0
    events: list[Event] = field(default_factory=list)
    resource: dict[str, Any] = field(default_factory=dict)
