"""How smolagents writes a conversation into a model's input."""

import re
from typing import Any

from steplens.ingest.messages import Message, ToolResult

ANSWER_TOOL = "final_answer"

_TASK = "New task:\n"
_PREAMBLE = re.compile(r"\A(?:Observation:|Call id: .*)\n")


def plain_message(role: Any, message: Message) -> Message:
    """The message without the framework's own wording."""
    if role == "tool-call":
        return Message("assistant")
    if role == "tool-response":
        return Message("tool", results=[ToolResult(_PREAMBLE.sub("", message.text))])
    if role != "user":
        return message
    # Screenshots and prompts to plan or to go on are in the user's role too.
    return Message("user", message.text.removeprefix(_TASK)) if message.text.startswith(_TASK) else Message("")
