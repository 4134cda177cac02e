"""Pairs the spans of tools with the calls that the model made."""

from collections import deque
from typing import Any

from steplens.ingest.actions import python_literal
from steplens.ingest.telemetry.replies import Action, Reply
from steplens.ingest.telemetry.tree import Node
from steplens.ingest.telemetry.vocabulary import ToolRun
from steplens.schemas.jsontext import parsed
from steplens.schemas.spans import Span

_RECENT_REPLIES = 64
"""How far back a run may find its call. Parallel agents each have a reply waiting."""
_MAX_COMPARED_LENGTH = 20_000


def pair_runs(nodes: list[Node], replies: list[Reply]) -> list[Action]:
    """Give each call its run. The runs that no model call is known to have asked for become actions of their own."""
    runs = [(node, node.reading) for node in nodes if type(node.reading) is ToolRun]
    if not runs:
        return []
    with_sub_agent = {reply.node.tool for reply in replies}
    inner_runs = [(node, run) for node, run in runs if node.tool and node.tool not in with_sub_agent]
    if inner_runs:
        runs = [(node, run) for node, run in runs if not node.tool or node.tool in with_sub_agent]
    actions = [action for reply in replies for action in reply.actions]
    if any(run.call_id for _, run in runs):
        runs = _pair_by_id(runs, actions)
    unasked = _pair_by_name(runs, replies)
    if inner_runs:
        _nest(inner_runs, actions + unasked)
    return unasked


def _pair_by_id(runs: list[tuple[Node, ToolRun]], actions: list[Action]) -> list[tuple[Node, ToolRun]]:
    # Some models number their calls anew in each reply, so the latest reply before the run has the claim.
    by_id: dict[str, list[Action]] = {}
    for action in reversed(actions):
        by_id.setdefault(action.call_id, []).append(action)
    left = []
    for node, run in runs:
        waiting = by_id.get(run.call_id) if run.call_id else None
        if not waiting:
            left.append((node, run))
            continue
        action = waiting.pop()
        while waiting and waiting[-1].reply is not action.reply and _asked_at(waiting[-1]) < node.span.start_ns:
            action = waiting.pop()
        action.node, action.run = node, run
    return left


def _pair_by_name(runs: list[tuple[Node, ToolRun]], replies: list[Reply]) -> list[Action]:
    upcoming = [reply for reply in reversed(replies) if reply.actions]
    recent: deque[int] = deque(maxlen=_RECENT_REPLIES)
    waiting: list[Action] = []
    unasked = []
    for node, run in runs:
        start_ns = node.span.start_ns
        while upcoming and upcoming[-1].node.span.start_ns <= start_ns:
            reply = upcoming.pop()
            recent.append(reply.node.span.start_ns)
            waiting += reply.actions
        oldest_ns = recent[0] if recent else 0
        # A call whose result the model had seen before this run began is not this run's.
        waiting = [
            action
            for action in waiting
            if action.run is None and not 0 < action.seen_at_ns < start_ns and _asked_at(action) >= oldest_ns
        ]
        candidates = [action for action in waiting if action.name == run.name]
        if candidates := candidates or [action for action in waiting if _is_renamed(action, run)]:
            action = candidates[0] if len(candidates) == 1 else _likeliest(candidates, node, run)
        else:
            unasked.append(action := Action(run.name, run.arguments, run.call_id, None))
        action.node, action.run = node, run
    return unasked


def _is_renamed(action: Action, run: ToolRun) -> bool:
    """A decorator names a span after its function or method, which the model may know by another name."""
    return run.name.endswith(f".{action.name}") or (bool(run.arguments) and action.arguments == run.arguments)


def _likeliest(candidates: list[Action], node: Node, run: ToolRun) -> Action:
    candidates = [each for each in candidates if each.reply and each.reply.node.tool is node.tool] or candidates
    candidates = (
        [each for each in candidates if each.arguments == run.arguments]
        or [each for each in candidates if _has_values(each.arguments, run.arguments)]
        or candidates
    )
    latest = max(map(_asked_at, candidates))
    candidates = [each for each in candidates if _asked_at(each) == latest]
    # Identical parallel calls can start in any order, so only their results tell them apart.
    return next((each for each in candidates if len(candidates) == 1 or _agrees(each, node, run)), candidates[0])


def _has_values(asked: Any, given: Any) -> bool:
    """Whether a function got the arguments that were asked for: by position, or with its defaults added."""
    if not isinstance(asked, dict) or not isinstance(given, dict | list):
        return False
    if isinstance(given, dict):
        return all(key in given and given[key] == value for key, value in asked.items())
    return all(value in given or str(value) in given for value in asked.values())


def _agrees(action: Action, node: Node, run: ToolRun) -> bool:
    if action.seen is None:
        return False
    seen = action.seen.text
    if run.result is None:
        return failure_message(node.span) in seen
    if seen == run.result or len(seen) > _MAX_COMPARED_LENGTH:
        return seen == run.result
    return parsed(run.result) in (parsed(seen), python_literal(seen))


def failure_message(span: Span) -> str:
    for event in span.events:
        if event.name == "exception" and isinstance(message := event.attributes.get("exception.message"), str):
            return message or str(event.attributes.get("exception.type", ""))
    return span.status_message


def _asked_at(action: Action) -> int:
    return action.reply.node.span.start_ns if action.reply else 0


def _nest(inner_runs: list[tuple[Node, ToolRun]], actions: list[Action]) -> None:
    """What a tool runs on its own is a step of that tool's call, and not the agent's choice."""
    owners = {action.node: action for action in actions}
    for node, run in inner_runs:
        if (owner := owners.get(node.tool)) and owner.run:
            owners[node] = owner
            if run.name != owner.name:
                owner.inner_runs.append(run)
            elif owner.run.result is None:
                owner.run.result = run.result
