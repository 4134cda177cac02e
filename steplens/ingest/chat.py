"""Splits a chat transcript into interactions."""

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
        self.awaiting: list[tuple[str, Interaction]] = []
        self.turn = self.model_call = 0

    def add(self, index: int, message: Message) -> None:
        for result in message.results:
            self._attach(result)
        if message.role == "system" and message.text not in self.instructions:
            self.instructions = f"{self.instructions}\n\n{message.text}".strip()
        elif message.role == "user" and message.text:
            self.unanswered.append(message.text)
        elif message.role == "assistant":
            self._add_reply(index, message)
        self.previous_role = message.role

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
        if not message.calls:
            self.interactions.append(self._interaction(index, f"m{index}", plan))
        for number, call in enumerate(message.calls):
            step = self._interaction(index, f"m{index}.{number}", plan)
            step.type, step.tool_name, step.arguments = "tool_use", call.name, parse_arguments(call.arguments)
            step.action = format_action(step.tool_name, step.arguments)
            self.interactions.append(step)
            self.awaiting.append((call.id, step))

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
        # Ids can repeat or be missing, so the latest reply's calls come first, and then the tool's name decides.
        def rank(place: int) -> tuple[bool, int, bool]:
            call_id, step = self.awaiting[place]
            return not result.call_id or call_id != result.call_id, -step.model_call, step.tool_name != result.name

        if self.awaiting:
            _, step = self.awaiting.pop(min(range(len(self.awaiting)), key=rank))
            step.tool_response = result.text
            step.error = bool(result.error) or looks_like_error(result.text)
