"""How smolagents writes a conversation into a model's input."""

from typing import Any

from steplens.ingest.messages import Message, ToolResult

ANSWER_TOOL = "final_answer"


def plain_message(role: Any, message: Message) -> Message:
    """The message without the framework's own wording."""
    if role == "tool-call":
        return Message("assistant")
    if role == "tool-response":
        text = message.text
        call_id, _, rest = text.removeprefix("Call id: ").partition("\n")
        if text.startswith("Call id: "):
            return Message("tool", results=[ToolResult(rest, call_id)])
        return Message("tool", results=[ToolResult(text.removeprefix("Observation:\n"))])
    if role == "user":
        message.text = message.text.removeprefix("New task:\n")
    return message
