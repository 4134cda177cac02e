"""Follows a conversation from one model call to the next: what is new in each input, and what each reply asks for."""

from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from steplens.ingest.actions import format_action, parse_arguments
from steplens.ingest.messages import Message, ToolCall, ToolResult
from steplens.ingest.telemetry.reading import one_reply, spoken_text
from steplens.ingest.telemetry.tree import Node
from steplens.ingest.telemetry.vocabulary import ModelCall, Prompt, ToolRun

# In the user's role, ReAct agents pass on a tool's result, and pydantic-ai asks for another try.
_FRAMEWORK_PROMPTS = (
    "Observation:",
    "Validation feedback:",
    "Your previous response failed the application's validation",
)


@dataclass(slots=True, eq=False)
class Turn:
    request: str
    is_delegated: bool = False
    """The request is another agent's, not the user's."""


@dataclass(slots=True, eq=False)
class Action:
    """A tool call, with what the model's later input and the tool's own span say of its outcome."""

    name: str
    arguments: Any
    call_id: str
    reply: Reply | None
    seen: ToolResult | None = None
    seen_at_ns: int = 0
    node: Node | None = None
    run: ToolRun | None = None
    inner_runs: list[ToolRun] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Reply:
    node: Node
    call: ModelCall
    turn: Turn
    instructions: str = ""
    reminders: tuple[str, ...] = ()
    """System messages that came after the conversation began."""
    history: str = ""
    actions: list[Action] = field(default_factory=list)
    pooled_result: str | None = None
    is_continued: bool = False
    """A later model call carries on the same turn."""


@dataclass(slots=True)
class _Tail:
    """What follows the last assistant message of a model's input, newest first."""

    requests: list[str]
    results: list[ToolResult]
    reminders: list[str]
    last_reply: Message | None = None
    start: int = 0


class Conversation:
    def __init__(self) -> None:
        self.replies: list[Reply] = []
        self.latest: dict[Node | None, Reply] = {}
        """By the tool run that a sub-agent runs in; None for the main agent."""
        self.calls: dict[str, Action] = {}
        self.covered: dict[str, Reply] = {}
        """The texts and call ids that an interaction or a history already holds, and the reply that brought each."""

    def add(self, node: Node, call: ModelCall) -> None:
        prompt, latest = call.prompt, self.latest.get(node.tool)
        tail = _Tail([], [], []) if prompt.cut else _tail_of(prompt)
        if latest and latest.call.reply is None and tail.last_reply:
            self._recover(latest, prompt, tail.start)
        before = self._repeated_reply(tail, latest)
        if not call.pools_results:
            self._attach_results(prompt, tail, before or latest, node.span.start_ns)
        elif latest and tail.results:
            latest.pooled_result = tail.results[0].text
        turn = self._turn(node, prompt, tail, before, latest)
        reply = Reply(node, call, turn)
        self._set_instructions(reply, tail, before)
        if latest and latest.turn is turn:
            latest.is_continued = True
        for text in tail.requests or [turn.request]:
            self.covered.setdefault(text, reply)
        if tail.last_reply and not before:
            reply.history = self._uncovered(reply, tail.start + len(tail.results))
        self._record(reply)
        self.replies.append(reply)
        self.latest[node.tool] = reply

    def _record(self, reply: Reply) -> None:
        message = reply.call.reply
        if message is None:
            return
        if message.text:
            self.covered[message.text] = reply
        for call in message.calls:
            action = Action(call.name, parse_arguments(call.arguments), call.id, reply)
            reply.actions.append(action)
            self.covered[call.id or call.name] = reply
            if call.id:
                self.calls[call.id] = action
        for result in message.results:
            self._attach(result, 0)

    def _recover(self, reply: Reply, prompt: Prompt, end: int) -> None:
        """A span can miss its reply, when streaming or short of room, but the next call's input repeats it."""
        earlier = reply.call.prompt.entries
        if reply.node.span.failed or (len(earlier), earlier[-1:]) == (len(prompt.entries), prompt.entries[-1:]):
            return
        newest_first = map(prompt.read, reversed(prompt.entries[:end]))
        message = one_reply(reversed(list(takewhile(lambda each: each.role == "assistant", newest_first))))
        if message.text or message.calls:
            reply.call.reply = message
            self._record(reply)

    def _repeated_reply(self, tail: _Tail, latest: Reply | None) -> Reply | None:
        """The reply that this input carries on from."""
        if (last := tail.last_reply) is None:
            # With the conversation kept by the provider, an input holds only results.
            return self.covered.get(tail.results[0].call_id) if tail.results and tail.results[0].call_id else None
        if last.calls:
            return self.covered.get(last.calls[-1].id or last.calls[-1].name)
        return self.covered.get(last.text) if last.text else latest

    def _attach_results(self, prompt: Prompt, tail: _Tail, before: Reply | None, now_ns: int) -> None:
        if before is None:
            return
        for result in reversed(tail.results):
            if not self._attach(result, now_ns) and result.call_id not in self.calls:
                _attach_by_name(result, before, now_ns)
        # Results can also come between the calls of one reply.
        waiting = {action.call_id for action in before.actions if action.seen is None} - {""}
        place = tail.start - 1
        while waiting and place > 0:
            place -= 1
            message = prompt.read(prompt.entries[place])
            for result in message.results:
                if result.call_id in waiting:
                    self._attach(result, now_ns)
            waiting -= {call.id for call in message.calls}
            if message.role == "user" and not message.results:
                break

    def _attach(self, result: ToolResult, now_ns: int) -> bool:
        action = self.calls.get(result.call_id)
        if action and action.reply and len(action.reply.actions) > 1:
            # Some models give parallel calls one id.
            twins = action.reply.actions
            action = next((each for each in twins if not each.seen and each.call_id == result.call_id), None)
        if action is None or action.seen:
            return False
        action.seen, action.seen_at_ns = result, now_ns
        return True

    def _turn(self, node: Node, prompt: Prompt, tail: _Tail, before: Reply | None, latest: Reply | None) -> Turn:
        in_same_trace = latest is not None and latest.node.span.trace_id == node.span.trace_id
        requests = tail.requests
        if requests and before and not before.actions and requests[-1].startswith(_FRAMEWORK_PROMPTS):
            return before.turn
        if requests:
            # Messages that got a reply stay in the input of applications that leave the replies out.
            while len(requests) > 1 and requests[-1] in self.covered:
                requests.pop()
            request = "\n\n".join(reversed(requests))
            if latest and request == latest.turn.request and _is_same_turn(node, latest, in_same_trace):
                return latest.turn
            is_awaited = latest and in_same_trace and latest.actions and not tail.last_reply
            return Turn(request, bool(node.tool or is_awaited))
        if before and (tail.results or before.node.span.trace_id == node.span.trace_id):
            return before.turn
        request = "" if prompt.cut else _last_request(prompt, tail.start)
        if latest and (request == latest.turn.request if request else in_same_trace and _is_unfinished(latest, node)):
            return latest.turn
        if not request and node.wrapper:
            request = spoken_text(node.wrapper.input, "user")
        if not request and prompt.cut and (visible := _unanswered_request(prompt)) not in self.covered:
            request = visible
        return Turn(request, node.tool is not None)

    def _set_instructions(self, reply: Reply, tail: _Tail, before: Reply | None) -> None:
        call, is_crowded = reply.call, reply.node.span.dropped_attributes > 0
        earlier = before or (self.replies[-1] if self.replies else None)
        texts = [call.instructions] if call.instructions else []
        for message in map(call.prompt.read, call.prompt.entries):
            if message.role != "system":
                break
            texts.append(message.text)
            if before and message.text == before.instructions:
                break
        if earlier and not texts and (is_crowded or (before and not tail.last_reply)):
            texts = [earlier.instructions]
        reply.reminders = before.reminders if before else ()
        if tail.reminders:
            reply.reminders += tuple(
                text for text in reversed(tail.reminders) if text not in (*texts, *reply.reminders)
            )
        if reply.reminders:
            texts += [text for text in reply.reminders if not any(text in other for other in texts)]
        text = texts[0] if len(texts) == 1 else "\n\n".join(dict.fromkeys(texts))
        # Equal instructions are kept as one string.
        reply.instructions = earlier.instructions if earlier and earlier.instructions == text else text
        if earlier and is_crowded and len(call.tools) < len(earlier.call.tools):
            call.tools = earlier.call.tools

    def _uncovered(self, reply: Reply, end: int) -> str:
        """The earlier conversation in this input that the session does not hold yet."""
        prompt, lines, keys = reply.call.prompt, [], []
        for entry in prompt.entries[:end]:
            message = prompt.read(entry)
            for result in message.results:
                action = self.calls.get(result.call_id)
                if action is None and (key := f"{result.call_id}={result.text}") not in self.covered:
                    lines.append(f"tool: {result.text}")
                    keys.append(key)
            if message.role in ("user", "assistant") and message.text and message.text not in self.covered:
                lines.append(f"{message.role}: {message.text}")
                keys.append(message.text)
            for call in message.calls:
                if (key := call.id or call.name) not in self.covered:
                    lines.append(_call_line(call))
                    keys.append(key)
        self.covered.update(dict.fromkeys(keys, reply))
        return "\n".join(lines)


def _call_line(call: ToolCall) -> str:
    return f"assistant: {format_action(call.name, parse_arguments(call.arguments))}"


def _tail_of(prompt: Prompt) -> _Tail:
    tail = _Tail([], [], [])
    entries, read = prompt.entries, prompt.read
    for place in range(len(entries) - 1, -1, -1):
        message = read(entries[place])
        if message.role == "assistant":
            tail.last_reply, tail.start = message, place + 1
            break
        if message.results:
            tail.results += reversed(message.results)
        if message.text and message.role == "user":
            tail.requests.append(message.text)
        elif message.role == "system":
            tail.reminders.append(message.text)
    return tail


def _last_request(prompt: Prompt, end: int) -> str:
    messages = map(prompt.read, reversed(prompt.entries[:end]))
    return next((message.text for message in messages if message.role == "user" and message.text), "")


def _unanswered_request(prompt: Prompt) -> str:
    """The last request that a cut-off input shows, unless it shows an answer to it too."""
    for message in map(prompt.read, reversed(prompt.entries)):
        if message.text and not message.calls:
            return message.text if message.role == "user" else ""
    return ""


def _attach_by_name(result: ToolResult, reply: Reply, now_ns: int) -> None:
    waiting = [action for action in reply.actions if action.seen is None and not (action.call_id and result.call_id)]
    if waiting:
        action = next((action for action in waiting if action.name == result.name), waiting[0])
        action.seen, action.seen_at_ns = result, now_ns


def _is_same_turn(node: Node, latest: Reply, in_same_trace: bool) -> bool:
    """Whether the same words are one request, retried or handed on, rather than the user saying them again."""
    if latest.node.span.failed:
        return True
    return in_same_trace and (latest.node.agent != node.agent or bool(latest.actions))


def _is_unfinished(latest: Reply, node: Node) -> bool:
    """With no words to go by, a turn lasts as long as the agent's run."""
    return latest.node.wrapper is node.wrapper
