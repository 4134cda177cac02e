"""One vocabulary for model messages, and a reader for the JSON shapes that they are written in."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from steplens.schemas.jsontext import as_text


@dataclass(slots=True)
class ToolCall:
    name: str
    arguments: Any
    """As it was logged: an object, or text that may hold one."""
    id: str = ""


@dataclass(slots=True)
class ToolResult:
    text: str
    call_id: str = ""
    name: str = ""
    error: bool | None = None
    """None when only the text can tell."""


@dataclass(slots=True)
class Message:
    role: str
    """`system`, `user`, `assistant` or `tool`."""
    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)


ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "tool": "tool",
    "function": "tool",
}


def read_message(raw: dict[str, Any]) -> Message:
    """Read an OpenAI chat message, a Responses item or an Anthropic message. An unknown role is left empty."""
    if "role" not in raw:
        message = Message("tool" if raw.get("type") == "function_call_output" else "assistant" if "type" in raw else "")
        _add_parts(message, [raw])
        return message
    message = Message(ROLES.get(as_text(raw["role"]).lower(), ""))
    content = raw.get("content")
    if message.role == "tool":
        message.results.append(
            ToolResult(_text_of(content), as_text(raw.get("tool_call_id")), as_text(raw.get("name")))
        )
        return message
    _add_parts(message, content if isinstance(content, list) else [content or raw.get("refusal")])
    calls = raw.get("tool_calls") or [raw.get("function_call")]
    message.calls += [
        _read_call(call) for call in (calls if isinstance(calls, list) else [calls]) if isinstance(call, dict)
    ]
    return message


def _read_call(raw: dict[str, Any]) -> ToolCall:
    function = raw["function"] if isinstance(raw.get("function"), dict) else raw
    arguments = function.get("arguments", function.get("input", {}))
    return ToolCall(as_text(function.get("name")), arguments, as_text(raw.get("call_id") or raw.get("id")))


def _add_parts(message: Message, parts: Iterable[Any]) -> None:
    texts = []
    for part in parts:
        match part:
            case {"type": "tool_use" | "function_call"}:
                message.calls.append(_read_call(part))
            case {"type": "tool_result"}:
                text = _text_of(part.get("content"))
                message.results.append(ToolResult(text, as_text(part.get("tool_use_id")), error=part.get("is_error")))
            case {"type": "function_call_output"}:
                message.results.append(ToolResult(_text_of(part.get("output")), as_text(part.get("call_id"))))
            case {"type": "thinking" | "redacted_thinking" | "reasoning"}:
                pass
            case {"text": text} | {"refusal": text}:
                texts.append(as_text(text))
            case {"type": kind}:
                texts.append(f"[{kind}]")
            case _:
                texts.append(as_text(part))
    message.text = "\n".join(filter(None, texts))


def _text_of(content: Any) -> str:
    if (
        content
        and isinstance(content, list)
        and all(isinstance(p, dict) and p.keys() >= {"type", "text"} for p in content)
    ):
        return "\n".join(as_text(part["text"]) for part in content)
    return as_text(content)
