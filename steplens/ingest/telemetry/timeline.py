"""Lays out a session's replies, tool runs and agent runs as interactions, in order."""

from collections.abc import Sequence
from hashlib import blake2b

from steplens.ingest.actions import format_action
from steplens.ingest.telemetry.model_calls import Call
from steplens.ingest.telemetry.reading import readable_json, spoken_text
from steplens.ingest.telemetry.replies import Action, Conversation, Reply, Turn
from steplens.ingest.telemetry.tool_runs import failure_message, pair_runs
from steplens.ingest.telemetry.tree import Node
from steplens.ingest.telemetry.vocabulary import Wrapper
from steplens.ingest.tool_errors import looks_like_error
from steplens.schemas.jsontext import as_text
from steplens.schemas.session import Interaction, Step, Tool

_Scope = tuple[str, Node | None]


def interactions_of(nodes: list[Node], calls: list[Call]) -> list[Interaction]:
    conversation = Conversation()
    for node, call in calls:
        conversation.add(node, call)
    replies = conversation.replies
    timeline = _Timeline()
    entries: list[tuple[int, Reply | tuple[Action, Turn] | tuple[Node, Turn]]]
    entries = [(reply.node.span.start_ns, reply) for reply in replies]
    if unasked := pair_runs(nodes, replies):
        entries += [(_start(action), (action, turn)) for action, turn in timeline.place(unasked, replies)]
    entries += [(node.span.end_ns, (node, timeline.turn_of(node))) for node in _agents_without_model(nodes, replies)]
    if len(entries) > len(replies):
        entries.sort(key=lambda entry: entry[0])
    for _, entry in entries:
        if isinstance(entry, Reply):
            timeline.add_reply(entry)
        elif isinstance(entry[0], Action):
            timeline.add_run(entry[0], entry[1])
        else:
            timeline.add_agent(entry[0], entry[1])
    for reply in replies:
        reply.actions.clear()  # they point back at it, and without cycles a session's memory is freed at once
    return timeline.interactions


def _start(action: Action) -> int:
    return action.node.span.start_ns if action.node else 0


def _scope(node: Node) -> _Scope:
    return node.span.trace_id, node.tool


def _agents_without_model(nodes: list[Node], replies: list[Reply]) -> list[Node]:
    """The outermost agents that logged an answer, in traces that show no model call."""
    with_model = {reply.node.span.trace_id for reply in replies}
    return [
        node
        for node in nodes
        if type(agent := node.reading) is Wrapper
        and node.span.trace_id not in with_model
        and agent.output
        and not (node.wrapper or node.tool)
        and (agent.is_agent or (agent.input and not replies and not node.span.parent_id))
    ]


class _Timeline:
    def __init__(self) -> None:
        self.interactions: list[Interaction] = []
        self.ids: set[str] = set()
        self.turns: set[Turn] = set()
        self.turns_of_agents: dict[object, Turn] = {}
        self.definitions: dict[str, Tool] = {}
        self.completed: list[Tool] = []
        self.history = ""
        self.model_call = 0

    def place(self, unasked: list[Action], replies: list[Reply]) -> list[tuple[Action, Turn]]:
        """Give runs to the reply that asked for them in words, or whose words are unknown; find the others' turns."""
        upcoming: dict[_Scope, list[Reply]] = {}
        for reply in reversed(replies):
            upcoming.setdefault(_scope(reply.node), []).append(reply)
        past: dict[_Scope, Reply] = {}
        left = []
        for action in unasked:
            assert action.node
            scope = _scope(action.node)
            later = upcoming.get(scope, [])
            while later and later[-1].node.span.start_ns <= _start(action):
                past[scope] = later.pop()
            previous = past.get(scope)
            if previous and _asks_for(previous, action):
                action.reply = previous
                previous.actions.append(action)
            elif neighbour := (later[-1] if later else previous):
                left.append((action, neighbour.turn))
            else:
                left.append((action, self.turn_of(action.node)))
        return left

    def turn_of(self, node: Node) -> Turn:
        """The turn of a span that has no model call beside it."""
        root = node.root.reading if node.root else None
        agent = node.wrapper or next((each for each in (node.reading, root) if type(each) is Wrapper), None)
        key = id(agent) if agent else node.span.trace_id
        if key not in self.turns_of_agents:
            self.turns_of_agents[key] = Turn(spoken_text(agent.input, "user") if agent else "")
        return self.turns_of_agents[key]

    def add_reply(self, reply: Reply) -> None:
        node, call = reply.node, reply.call
        text = call.reply.text if call.reply else ""
        first = len(self.interactions)
        self.history = self.history or reply.history  # a failed call leaves it to its retry
        self.model_call += 1
        for number, action in enumerate(reply.actions):
            step = self._add(node, reply.turn, text, f"{node.span.span_id}.{number}", action.call_id)
            if action.name == call.answer_tool and (answer := _answer(action)) is not None:
                step.output = answer
            else:
                _add_action(step, action)
        if not reply.actions and _is_an_answer(reply):
            if call.reply is None and node.wrapper and not reply.is_continued:
                text = spoken_text(node.wrapper.output, "assistant")
            step = self._add(node, reply.turn, text, node.span.span_id)
            if node.span.failed:
                step.error, step.steps = True, [Step("model_error", failure_message(node.span))]
        if call.reply and call.reply.answer:
            self._add(node, reply.turn, call.reply.answer, node.span.span_id)
        tools = call.tools or self._with_schemas(node.offered, reply.actions)
        for step in self.interactions[first:]:
            step.full_prompt, step.tools, step.model = reply.instructions, tools, call.model
            step.agent = call.agent or node.agent
        if first < len(self.interactions):
            step = self.interactions[first]
            step.history, self.history = self.history, ""
            if call.usage:
                step.input_tokens, step.output_tokens = call.usage.input_tokens, call.usage.output_tokens

    def add_run(self, action: Action, turn: Turn) -> None:
        assert action.node
        self.model_call += 1
        step = self._add(action.node, turn, "", action.node.span.span_id, action.call_id)
        step.tools = action.node.offered
        _add_action(step, action)

    def add_agent(self, node: Node, turn: Turn) -> None:
        assert type(node.reading) is Wrapper
        self.model_call += 1
        step = self._add(node, turn, spoken_text(node.reading.output, "assistant"), node.span.span_id)
        step.agent, step.tools = node.reading.name or node.agent, node.reading.tools
        step.full_prompt = as_text(node.attributes.get("full_prompt.value"))

    def _with_schemas(self, tools: Sequence[Tool], actions: list[Action]) -> Sequence[Tool]:
        """An agent may list only names, and leave each schema to the span of a tool that runs."""
        for action in actions:
            if action.run and action.run.definition:
                self.definitions[action.name] = action.run.definition
        if not self.definitions:
            return tools
        completed = [tool if tool.parameters else self.definitions.get(tool.name, tool) for tool in tools]
        if completed != self.completed:
            self.completed = completed
        return self.completed

    def _add(self, node: Node, turn: Turn, output: str, own_id: str, call_id: str = "") -> Interaction:
        span = node.span
        # A call's id is the same whether the model's span or the tool's arrives first.
        step_id = _digest(span.trace_id + call_id) if call_id else own_id
        if step_id in self.ids:
            step_id = _digest(span.trace_id + own_id)
        self.ids.add(step_id)
        if not turn.is_delegated or not self.turns:
            self.turns.add(turn)
        step = Interaction(
            type="generation",
            id=step_id,
            input=turn.request,
            output=output,
            turn=len(self.turns),
            model_call=self.model_call,
            agent=node.agent,
            span_id=span.span_id,
            start_ns=span.start_ns or None,
            end_ns=span.end_ns or None,
        )
        self.interactions.append(step)
        return step


def _digest(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


def _asks_for(reply: Reply, action: Action) -> bool:
    message = reply.call.reply
    if message is None:
        return not reply.node.span.failed
    return not message.calls and action.name in message.text and (reply.is_continued or bool(reply.call.answer_tool))


def _is_an_answer(reply: Reply) -> bool:
    if reply.node.span.failed:
        return not reply.is_continued
    message = reply.call.reply
    return bool(message and message.text) or not reply.call.asked_for_tools


def _answer(action: Action) -> str | None:
    """The reply that a model gave through its framework's answer tool, unless that call was refused."""
    if action.node and action.node.span.failed:
        return None
    given = action.arguments
    if isinstance(given, dict) and given.keys() in ({"answer"}, {"response"}):
        given = list(given.values())
    return as_text(given[0] if isinstance(given, list) and len(given) == 1 else given)


def _pooled_result(action: Action) -> str | None:
    """A call that never ran has the error that ended its step, or the whole result if it was the only call."""
    reply = action.reply
    if reply is None or reply.pooled_result is None:
        return None
    return reply.pooled_result if len(reply.actions) == 1 or looks_like_error(reply.pooled_result) else None


def _add_action(step: Interaction, action: Action) -> None:
    node, run, seen = action.node, action.run, action.seen
    step.type, step.tool_name, step.arguments = "tool_use", action.name, action.arguments
    response = seen.text if seen else None if run else _pooled_result(action)
    failed = bool(seen and seen.error)
    if node and run:
        span = node.span
        step.end_ns = max(step.end_ns or 0, span.end_ns) or None
        if step.arguments is None:
            step.arguments = run.arguments
        if run.result or response is None:
            response = run.result
        if span.failed or run.failed:
            failed, message = True, failure_message(span)
            if run.result is None and run.arguments is not None and message not in (response or ""):
                response = f"{response}\n{message}" if response else message
        if action.inner_runs:
            step.steps = [
                Step(format_action(each.name, each.arguments), each.result or "") for each in action.inner_runs
            ]
    step.action = format_action(step.tool_name, step.arguments)
    step.tool_response = response and readable_json(response)
    step.error = failed or (response is not None and looks_like_error(response, step.tool_name))
