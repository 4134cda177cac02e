"""Joins what the SDK and the evaluation runner logged with what a framework's own spans show."""

from collections import deque

from pydantic import ValidationError

from steplens.ingest.logged import assemble_logged
from steplens.ingest.messages import as_list
from steplens.ingest.telemetry.tree import Node
from steplens.schemas.attributes import FALLBACK, TOOLS
from steplens.schemas.logged import LoggedInteraction, LoggedSession
from steplens.schemas.session import Interaction, Session

_GIVEN_FIELDS = ("output", "history", "steps", "agent", "error", "metadata", "annotation", "logged_scores")
_MAX_WAITING = 100
_FILLED_FIELDS = ("input", "full_prompt", "tools", "model")


def add_logged(session: Session, nodes: list[Node]) -> None:
    """Add the SDK's interactions. One that the framework's spans show too stays one, with its tokens counted once."""
    spans = [(node, node.reading) for node in nodes if type(node.reading) is LoggedInteraction]
    if not spans:
        return
    # A reply comes after the tools that ran inside its span.
    spans.sort(key=lambda each: each[0].span.end_ns if each[1].type == "generation" else each[0].span.start_ns)
    listed = [node.json(node.attributes[TOOLS]) for node in nodes if TOOLS in node.attributes]
    tools = [tool for each in listed for tool in as_list(each) if isinstance(tool, dict)]
    items = [item.model_copy(update={"id": item.id or node.span.span_id}) for node, item in spans]
    logged = assemble_logged(
        [LoggedSession.model_construct(session_id=session.session_id, interactions=items, tools=tools)]
    )
    origins = {item.id: node.span for item, (node, _) in zip(items, spans, strict=True)}
    for interaction in logged.interactions:
        span = origins[interaction.id]
        interaction.span_id = span.span_id
        interaction.start_ns = interaction.start_ns or span.start_ns or None
        interaction.end_ns = interaction.end_ns or span.end_ns or None
        interaction.error |= span.failed
    session.interactions = _joined(session.interactions, logged.interactions)
    session.usage = session.usage or logged.usage


def _joined(traced: list[Interaction], logged: list[Interaction]) -> list[Interaction]:
    if not traced:
        return logged
    unpaired: dict[tuple[str, str], deque[Interaction]] = {}
    for interaction in traced:
        unpaired.setdefault((interaction.type, interaction.tool_name), deque()).append(interaction)
    added = []
    for interaction in logged:
        if twin := _take_twin(unpaired.get((interaction.type, interaction.tool_name), deque()), interaction):
            _overlay(twin, interaction)
        else:
            added.append(interaction)
    return _inserted(traced, added)


def _take_twin(unpaired: deque[Interaction], logged: Interaction) -> Interaction | None:
    """The traced interaction that began before the logged one ended and is most like it."""
    begun = []
    while unpaired and (unpaired[0].start_ns or 0) <= (logged.end_ns or 0):
        begun.append(unpaired.popleft())
    if not begun:
        return None
    latest = [each for each in begun if each.model_call == begun[-1].model_call]
    if logged.type == "generation":
        return next((each for each in reversed(begun) if each.output.strip() == logged.output.strip()), begun[-1])
    twin = next((each for each in latest + begun if each.arguments == logged.arguments), latest[0])
    unpaired.extendleft(each for each in reversed(begun[-_MAX_WAITING:]) if each is not twin)
    return twin


def _overlay(traced: Interaction, logged: Interaction) -> None:
    for name in _GIVEN_FIELDS:
        setattr(traced, name, getattr(logged, name) or getattr(traced, name))
    for name in _FILLED_FIELDS:
        setattr(traced, name, getattr(traced, name) or getattr(logged, name))
    if logged.id != logged.span_id:
        traced.id = logged.id
    if logged.tool_response is not None:
        traced.tool_response = logged.tool_response
    if traced.arguments is None:
        traced.arguments, traced.action = logged.arguments, logged.action


def _inserted(traced: list[Interaction], added: list[Interaction]) -> list[Interaction]:
    """Merge by time, and number turns and model calls anew."""
    if not added:
        return traced
    sources = [(each.start_ns or 0, 0, each) for each in traced]
    sources += [((each.end_ns if each.type == "generation" else each.start_ns) or 0, 1, each) for each in added]
    sources.sort(key=lambda source: source[:2])
    merged: list[Interaction] = []
    last_numbers: list[tuple[int, int]] = [(0, 0), (0, 0)]
    turn = model_call = last_origin = 0
    for _, origin, each in sources:
        last_turn, last_call = last_numbers[origin]
        last_numbers[origin] = each.turn, each.model_call
        if merged:
            each.input = each.input or merged[-1].input
        is_same_request = merged and origin != last_origin and each.input == merged[-1].input
        turn += each.turn != last_turn and not is_same_request
        model_call += each.model_call != last_call or origin != last_origin
        each.turn, each.model_call, last_origin = turn, model_call, origin
        merged.append(each)
    return merged


def add_fallbacks(session: Session, nodes: list[Node]) -> None:
    """Use what the runner got back from an agent, as far as the agent's own spans do not show it."""
    roots = [node for node in nodes if FALLBACK in node.attributes]
    if not roots:
        return
    traces = {node.span.span_id: node.span.trace_id for node in nodes}
    last = {traces[interaction.span_id]: interaction for interaction in session.interactions}
    had_usage, added = bool(session.usage), []
    for node in roots:
        try:
            fallback = assemble_logged([LoggedSession.model_validate(node.json(node.attributes[FALLBACK]))])
        except ValidationError:
            node.unreadable = True
            continue
        trace_id = node.span.trace_id
        for interaction in _missing(fallback.interactions, last.get(trace_id)):
            interaction.id, interaction.span_id = f"{node.span.span_id}.{interaction.id}", node.span.span_id
            interaction.start_ns = node.span.start_ns or None
            interaction.end_ns = node.span.end_ns or None
            added.append(interaction)
        if not had_usage:
            session.usage += fallback.usage
        session.version = fallback.version or session.version
        session.environment = fallback.environment or session.environment
        session.metadata |= fallback.metadata
    session.interactions = _inserted(session.interactions, added) if session.interactions or len(roots) > 1 else added


def _missing(fallback: list[Interaction], last_traced: Interaction | None) -> list[Interaction]:
    if last_traced is None:
        return fallback
    answer = [interaction for interaction in fallback[-1:] if interaction.type == "generation"]
    if last_traced.type != "generation":
        return answer
    if answer and not last_traced.output:
        last_traced.output, last_traced.input = answer[0].output, last_traced.input or answer[0].input
    return []
