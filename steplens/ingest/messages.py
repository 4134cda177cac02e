"""One vocabulary for model messages, and a reader for the JSON shapes that they are written in."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from steplens.schemas.jsontext import as_text


@dataclass(slots=True)
class ToolCall:
    name: str
    arguments: Any
    """As it was logged: an object, text that may hold one, or None if it was not captured."""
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
    """`system`, `user`, `assistant` or `tool`; empty for what is no part of the conversation."""
    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)
    answer: str = ""
    """What follows the results of tools that the provider ran within this reply."""


ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "aimessagechunk": "assistant",
    "model": "assistant",
    "chatbot": "assistant",
    "tool": "tool",
    "function": "tool",
}

_TEXTS = frozenset({"text", "input_text", "output_text", "refusal"})
_THOUGHTS = frozenset({"thinking", "redacted_thinking", "reasoning", "reasoningContent", "cachePoint", "signature"})
_CALL_SUFFIXES = ("_call", "-call", "tool_use", "toolUse", "functionCall")
_RESULT_SUFFIXES = ("_call_output", "_response", "tool_result", "tool-result", "toolResult", "functionResponse")
# Gemini and Bedrock parts have no `type`: their one key says what they are.
_KEYED_PARTS = ("function_call", "functionCall", "function_response", "functionResponse", "toolUse", "toolResult")
_ID_KEYS = ("call_id", "tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
_ARGUMENT_KEYS = ("arguments", "input", "args", "action")
_RESULT_KEYS = ("response", "result", "output", "content")
_TYPED_RESULTS = frozenset({"text", "json", "content", "error-text", "error-json"})


def read_message(raw: dict[str, Any]) -> Message:
    """Read a message of OpenAI (Chat or Responses), Anthropic, Gemini, Bedrock, LangChain, Vercel or OpenTelemetry."""
    if "role" not in raw:
        return _read_item(raw)
    message = Message(role_of(raw))
    content = raw["parts"] if "parts" in raw else raw.get("content")
    if message.role == "tool" and not (isinstance(content, list) and any(map(_is_result, content))):
        text = read_parts(content).text if "parts" in raw else result_text(content)
        call_id = as_text(raw.get("tool_call_id") or raw.get("id"))
        message.results.append(ToolResult(text, call_id, as_text(raw.get("name")), _failed(raw)))
        return message
    _add_parts(message, content or raw.get("refusal"))
    calls = raw.get("tool_calls") or raw.get("function_call")
    # LangChain repeats in `tool_calls` what Anthropic's content blocks already hold.
    if calls and not message.calls:
        message.calls = [_read_call(call) for call in as_list(calls) if isinstance(call, dict)]
    return message


def role_of(raw: dict[str, Any]) -> str:
    """The role that `read_message` gives, without reading the content where the message names one."""
    return ROLES.get(as_text(raw["role"]).lower(), "") if "role" in raw else _read_item(raw).role


def read_parts(content: Any, role: str = "assistant") -> Message:
    """Read a message's content: text, one part or a list of parts."""
    message = Message(role)
    _add_parts(message, content)
    return message


def result_text(content: Any) -> str:
    """What a tool returned, out of the content blocks that may hold it."""
    if content and isinstance(content, list) and all(map(_is_block, content)):
        return "\n".join(as_text(block.get("text", block.get("json", block))) for block in content)
    return as_text(content)


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def first_of(fields: dict[str, Any], keys: Iterable[str]) -> Any:
    """The first value that is present, for what goes by several names."""
    for key in keys:
        if (value := fields.get(key)) is not None:
            return value
    return None


def _read_item(raw: dict[str, Any]) -> Message:
    """A LangChain message, or a Responses item that is not a message."""
    fields = first_of(raw, ("kwargs", "data"))
    if not isinstance(fields, dict):
        fields = raw
    kind = as_text(fields.get("type") or raw.get("type"))
    if kind.lower() in ROLES:
        calls = [*as_list(fields.get("tool_calls")), *as_list(fields.get("invalid_tool_calls"))]
        return read_message(fields | {"role": kind, "tool_calls": calls})
    message = read_parts(raw)
    message.role = "assistant" if message.calls else "tool" if message.results else ""
    return message


def _add_parts(message: Message, content: Any) -> None:
    texts: list[str] = []
    answer_from = 0
    for part in as_list(content):
        if not isinstance(part, dict):
            texts.append(as_text(part))
            continue
        kind = as_text(part.get("type"))
        if not kind and (key := next((key for key in _KEYED_PARTS if isinstance(part.get(key), dict)), None)):
            kind, part = key, part[key]
        if kind in _THOUGHTS or part.get("thought") is True or (not kind and part.keys() & _THOUGHTS):
            continue
        if kind in _TEXTS:
            texts.append(as_text(first_of(part, ("text", "content", "refusal"))))
        elif kind.endswith(_CALL_SUFFIXES):
            message.calls.append(call := _read_call(part))
            # A tool that the provider runs itself reports its outcome in the same item.
            if "call_id" not in part and (outcome := first_of(part, ("output", "results", "outputs", "error"))):
                message.results.append(ToolResult(result_text(outcome), call.id, error=_failed(part)))
                answer_from = len(texts)
        elif kind.endswith(_RESULT_SUFFIXES):
            message.results.append(_read_result(part))
            answer_from = len(texts)
        else:
            texts.append(as_text(_other_content(part, kind)))
    if message.calls and len(message.results) >= len(message.calls):
        message.answer, texts = "".join(texts[answer_from:]), texts[:answer_from]
    message.text = "\n".join(filter(None, texts))


def _other_content(part: Any, kind: str) -> Any:
    """Media is named and left out."""
    if "text" in part:
        return part["text"]
    media = part.keys() & {"inline_data", "inlineData", "file_data", "fileData", "image", "document", "video"}
    return f"[{kind or min(media)}]" if kind or media else part


def _read_call(raw: dict[str, Any]) -> ToolCall:
    body = first_of(raw, ("function", "custom"))
    if not isinstance(body, dict):
        body = raw
    kind = as_text(raw.get("type"))
    name = as_text(first_of(body, ("name", "toolName")))
    if not name and kind not in ("function_call", "tool_call") and kind.endswith("_call"):
        name = kind.removesuffix("_call")
    arguments = first_of(body, _ARGUMENT_KEYS)
    if kind.startswith("custom") and isinstance(arguments, str):
        arguments = [arguments]  # free text by design, not JSON that failed to parse
    return ToolCall(name, {} if arguments is None else arguments, as_text(first_of(raw, _ID_KEYS)))


def _read_result(raw: dict[str, Any]) -> ToolResult:
    value, error = first_of(raw, _RESULT_KEYS), _failed(raw)
    if raw.get("type") == "tool-result" and isinstance(value, dict) and as_text(value.get("type")) in _TYPED_RESULTS:
        error = value["type"].startswith("error") or error
        value = value.get("value")
    name = as_text(first_of(raw, ("name", "toolName")))
    return ToolResult(result_text(value), as_text(first_of(raw, _ID_KEYS)), name, error)


def _failed(raw: dict[str, Any]) -> bool | None:
    return True if raw.get("is_error") or raw.get("isError") or raw.get("status") in ("error", "failed") else None


def _is_result(part: Any) -> bool:
    return isinstance(part, dict) and (
        as_text(part.get("type")).endswith(("tool_call_response", "tool-result", "tool_result"))
        or not part.keys().isdisjoint(_KEYED_PARTS)
    )


def _is_block(part: Any) -> bool:
    """Whether this is a content block, rather than a row of the tool's own that has a `text` column."""
    if not isinstance(part, dict):
        return False
    return part.keys() in ({"text"}, {"json"}) or (as_text(part.get("type")) in _TEXTS and "text" in part)
