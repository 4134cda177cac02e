"""Reads a set of spans into trees, and finds each span's session."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

from steplens.ingest.telemetry.dialects import DIALECTS
from steplens.ingest.telemetry.naming import session_named_by
from steplens.ingest.telemetry.vocabulary import ModelCall, Reading, Source, ToolRun, Wrapper
from steplens.schemas.jsontext import as_text
from steplens.schemas.session import Tool
from steplens.schemas.spans import Event, Span

_IN_ORDER = attrgetter("start_ns", "end_ns", "span_id", "trace_id")


class Node(Source):
    """A span, what it stands for, and what it inherits from its ancestors."""

    __slots__ = (
        "agent",
        "holder",
        "offered",
        "parent",
        "reading",
        "root",
        "session_id",
        "tool",
        "unreadable",
        "wrapper",
    )

    def __init__(self, span: Span) -> None:
        self.span, self.attributes, self.cuts = span, span.attributes, 0
        self.parent: Node | None = None
        self.root: Node | None = None
        """The outermost ancestor that has arrived, or the node itself."""
        self.holder: Node | None = None
        """The nearest ancestor that is a model call or a tool run."""
        self.tool: Node | None = None
        """The nearest ancestor that is a tool run. Model calls inside one are a sub-agent's."""
        self.wrapper: Wrapper | None = None
        """The outermost ancestor within that tool run that logged the request."""
        self.offered: Sequence[Tool] = ()
        """The tools that the nearest agent lists."""
        self.session_id = self.agent = ""
        self.unreadable = False
        self.reading: Reading | None = None
        try:
            for read in DIALECTS:
                if (reading := read(self)) is not None:
                    self.reading = reading
                    break
        except Exception:  # whatever a span holds, it must not cost its neighbours
            self.unreadable = True

    def inherit(self, parent: Node | None) -> None:
        if parent is None:
            self.root, self.session_id = self, session_named_by(self.attributes)
            return
        self.parent, self.root = parent, parent.root
        self.session_id = parent.session_id or session_named_by(self.attributes)
        self.holder, self.tool, self.wrapper, self.agent = parent.holder, parent.tool, parent.wrapper, parent.agent
        above, self.offered = parent.reading, parent.offered
        if type(above) is Wrapper:
            self.offered = above.tools or self.offered
            self.agent = above.name or (parent.tool and parent.parent is parent.tool and above.label) or self.agent
            if above.is_agent and above.input and not self.wrapper:
                self.wrapper = above
        elif type(above) is ModelCall:
            self.holder = parent
        elif type(above) is ToolRun:
            self.holder, self.tool, self.wrapper, self.agent = parent, parent, None, above.name
            self.offered = ()

    def release(self) -> None:
        """A root points at itself, which would keep its tree in memory until the next collection of cycles."""
        self.root = None


def nodes_by_session(spans: Iterable[Span], logs: Iterable[tuple[str, Event]]) -> dict[str, list[Node]]:
    """Each session's spans in order of time. Nothing here depends on the order or repeats of the input."""
    nodes = list(map(Node, whole_spans(spans, logs)))
    _link(nodes)
    named: dict[str, str] = {}
    for node in nodes:
        if node.session_id:
            named.setdefault(node.span.trace_id, node.session_id)
    sessions: dict[str, list[Node]] = {}
    for node in nodes:
        trace_id = node.span.trace_id
        session_id = node.session_id or named.get(trace_id)
        if not session_id:
            session_id = named[trace_id] = session_named_by(node.span.resource) or trace_id
        sessions.setdefault(session_id, []).append(node)
    return sessions


def whole_spans(spans: Iterable[Span], logs: Iterable[tuple[str, Event]]) -> list[Span]:
    """Each span once, in order of time, with its log records among its events."""
    records = _records_by_span(logs)
    return [
        replace(span, events=span.events + records[span.span_id]) if span.span_id in records else span
        for span in sorted(_distinct(spans), key=_IN_ORDER)
    ]


def _distinct(spans: Iterable[Span]) -> Iterable[Span]:
    kept: dict[tuple[str, str], Span] = {}
    for span in spans:
        key = span.trace_id, span.span_id
        other = kept.setdefault(key, span)
        if other is not span and other != span:
            kept[key] = max(other, span, key=_completeness)
    return kept.values()


def _completeness(span: Span) -> tuple[Any, ...]:
    return span.end_ns, len(span.attributes), len(span.events), repr(span)


def _records_by_span(logs: Iterable[tuple[str, Event]]) -> dict[str, list[Event]]:
    distinct: dict[str, dict[tuple[int, str, str], Event]] = {}
    for span_id, event in logs:
        distinct.setdefault(span_id, {})[event.time_ns, event.name, as_text([event.body, event.attributes])] = event
    return {span_id: [events[key] for key in sorted(events)] for span_id, events in distinct.items()}


def _link(nodes: list[Node]) -> None:
    by_id = {(node.span.trace_id, node.span.span_id): node for node in nodes}
    for node in nodes:
        if node.root:
            continue
        parent = by_id.get((node.span.trace_id, node.span.parent_id))
        if parent is None or parent.root:
            node.inherit(parent)
            continue
        # Clocks can put a child before its parent, and parent ids can form a cycle.
        chain = {node: None}
        while parent and not parent.root and parent not in chain:
            chain[parent] = None
            parent = by_id.get((parent.span.trace_id, parent.span.parent_id))
        if parent in chain:
            parent = None
        for link in reversed(chain):
            link.inherit(parent)
            parent = link
