"""Splits a chat transcript into interactions."""

from collections import deque
from collections.abc import Iterable, Sequence

from steplens.ingest.actions import format_action, parse_arguments
from steplens.ingest.messages import Message, ToolResult
from steplens.ingest.tool_errors import looks_like_error
from steplens.schemas.session import Interaction, Tool


def split_chat(messages: Iterable[Message], tools: Sequence[Tool]) -> tuple[list[Interaction], str]:
    """One Tool Use for each call and one Generation for each other reply; then the user's unanswered last words."""
    chat = _Chat(tools)
    for index, message in enumerate(messages):
        chat.add(index, message)
    return chat.interactions, "\n\n".join(chat.unanswered)


class _Chat:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self.tools = tools
        self.interactions: list[Interaction] = []
        self.instructions = self.request = self.previous_role = ""
        self.unanswered: list[str] = []
        self.by_id: dict[str, deque[Interaction]] = {}
        self.latest_calls: deque[Interaction] = deque()
        self.turn = self.model_call = 0

    def add(self, index: int, message: Message) -> None:
        if message.role == "system" and message.text not in self.instructions:
            self.instructions = f"{self.instructions}\n\n{message.text}".strip()
        elif message.role == "user" and message.text:
            self.unanswered.append(message.text)
        elif message.role == "assistant":
            self._add_reply(index, message)
        for result in message.results:
            self._attach(result)
        self.previous_role = message.role or self.previous_role

    def _add_reply(self, index: int, message: Message) -> None:
        if self.unanswered:
            self.request, self.unanswered = "\n\n".join(self.unanswered), []
            self.turn += 1
        plan = message.text
        # The Responses API writes one reply as several items: its text, then each call.
        if self.previous_role == "assistant" and message.calls and not plan:
            last = self.interactions[-1]
            plan = (self.interactions.pop() if last.type == "generation" else last).output
        else:
            self.model_call += 1
        if message.calls and self.latest_calls and self.latest_calls[0].model_call != self.model_call:
            self.latest_calls.clear()
        if not message.calls:
            self.interactions.append(self._interaction(index, f"m{index}", plan))
        for number, call in enumerate(message.calls):
            step = self._interaction(index, f"m{index}.{number}", plan)
            step.type, step.tool_name, step.arguments = "tool_use", call.name, parse_arguments(call.arguments)
            step.action = format_action(step.tool_name, step.arguments)
            self.interactions.append(step)
            self.latest_calls.append(step)
            if call.id:
                # Ids can repeat: within a reply they are answered in order, and a later reply takes the id over.
                waiting = self.by_id.setdefault(call.id, deque())
                if waiting and waiting[0].model_call != step.model_call:
                    waiting.clear()
                waiting.append(step)
        if message.answer:
            self.model_call += 1
            self.interactions.append(self._interaction(index, f"m{index}", message.answer))

    def _interaction(self, index: int, interaction_id: str, output: str) -> Interaction:
        return Interaction(
            type="generation",
            id=interaction_id,
            input=self.request,
            output=output,
            full_prompt=self.instructions,
            tools=self.tools,
            turn=self.turn,
            model_call=self.model_call,
            message_index=index,
        )

    def _attach(self, result: ToolResult) -> None:
        step = self._take_call(result)
        if step:
            step.tool_response = result.text
            step.error = bool(result.error) or looks_like_error(result.text, step.tool_name)

    def _take_call(self, result: ToolResult) -> Interaction | None:
        """The call with the result's id, or else one of the latest reply's: that of its name, or the first."""
        if result.call_id in self.by_id:
            waiting = self.by_id[result.call_id]
            return waiting.popleft() if waiting else None
        while self.latest_calls and self.latest_calls[0].tool_response is not None:
            self.latest_calls.popleft()
        unanswered = (step for step in self.latest_calls if step.tool_response is None)
        first = self.latest_calls[0] if self.latest_calls else None
        return next((step for step in unanswered if result.name in ("", step.tool_name)), first)
