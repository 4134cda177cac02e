"""Finds the model calls that really happened, where several spans tell of one, and counts their tokens once."""

from steplens.ingest.telemetry.tree import Node
from steplens.ingest.telemetry.vocabulary import ModelCall, Wrapper
from steplens.schemas.session import Usage

Call = tuple[Node, ModelCall]

_PARALLEL_CALLS = 8


def distinct_calls(nodes: list[Node]) -> tuple[list[Call], list[Usage]]:
    """One entry for each model call, in order, and the session's usage."""
    calls = [(node, node.reading) for node in nodes if type(node.reading) is ModelCall]
    if any(node.holder and type(node.holder.reading) is ModelCall for node, _ in calls):
        calls = _without_nesting(calls)
    echoes = _echoes(calls) if len({node.span.scope for node, _ in calls}) > 1 else set()
    calls = [call for call in calls if call[0] not in echoes]
    # Where clocks are too coarse to tell, the longer conversation is the later one.
    calls.sort(key=lambda call: (call[0].span.start_ns, len(call[1].prompt.entries)))
    return calls, _usage(nodes, echoes)


def _without_nesting(calls: list[Call]) -> list[Call]:
    """Of a model span inside another, the inner one stands, unless only the outer one has the reply."""
    outers: dict[Node, Call] = {}
    for node, _ in calls:
        if node.holder and type(node.holder.reading) is ModelCall:
            outers[node] = node.holder, node.holder.reading
    dropped: set[Node] = set()
    for node, call in calls:
        inner = node
        while call.reply and inner in outers and outers[inner][0] not in dropped:
            inner, outer = outers[inner]
            dropped.add(inner)
            call.tools, call.agent = call.tools or outer.tools, call.agent or outer.agent
            call.answer_tool = call.answer_tool or outer.answer_tool
            call.usage = call.usage or outer.usage
            if outer.answer_tool:
                call.prompt = outer.prompt
    for node, call in calls:
        if node in outers and not call.reply:
            dropped.add(node)
            outer = outers[node][1]
            outer.usage = outer.usage or call.usage
    return [call for call in calls if call[0] not in dropped]


def _echoes(calls: list[Call]) -> set[Node]:
    """Calls that a second instrumentation recorded too, in a span that is not linked to the first one's."""
    echoes = set()
    for place, (node, call) in enumerate(calls):
        for other_node, other in calls[max(0, place - _PARALLEL_CALLS) : place]:
            is_within = other_node.span.scope != node.span.scope and node.span.end_ns <= other_node.span.end_ns
            if is_within and call.reply and _gist(call) == _gist(other):
                other.usage = other.usage or call.usage
                echoes.add(node)
    return echoes


def _gist(call: ModelCall) -> object:
    return call.reply and (call.reply.text, [(each.id, each.name) for each in call.reply.calls])


def _usage(nodes: list[Node], echoes: set[Node]) -> list[Usage]:
    """The usage of the innermost spans that report any. An outer span's is their total, or a running one."""
    reports = [
        (node, reading.usage)
        for node in nodes
        if isinstance(reading := node.reading, ModelCall | Wrapper) and reading.usage
    ]
    totals: set[Node] = set()
    detached: dict[str, set[str]] = {}
    for node, _ in reports:
        above = node.parent
        while above and above not in totals:
            totals.add(above)
            above = above.parent
        if node.root and node.root.span.parent_id:
            detached.setdefault(node.span.trace_id, set()).add(node.root.span.parent_id)
    usages = []
    running: dict[str, Usage] = {}
    for node, usage in reports:
        if type(node.reading) is Wrapper and node.reading.accumulates:
            earlier, running[node.reading.name] = running.get(node.reading.name), usage
            usage = _since(earlier, usage)
        if node not in totals and node not in echoes and not (detached and _may_be_total(node, detached)):
            usages.append(usage)
    return usages


def _since(earlier: Usage | None, total: Usage) -> Usage:
    if earlier is None or earlier.input_tokens >= total.input_tokens or earlier.output_tokens > total.output_tokens:
        return total
    cached = max(0, total.cached_tokens - earlier.cached_tokens)
    return Usage(
        total.model, total.input_tokens - earlier.input_tokens, total.output_tokens - earlier.output_tokens, cached
    )


def _may_be_total(node: Node, detached: dict[str, set[str]]) -> bool:
    """Whether an agent's trace has usage under a parent that has not arrived, which may be the link between them."""
    own = {node.root.span.parent_id} if node.root else set()
    return type(node.reading) is Wrapper and node.reading.is_agent and not own >= detached.get(node.span.trace_id, own)
