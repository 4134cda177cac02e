"""Finds the conversation in a request to a model, with or without its response."""

from typing import Any

from steplens.ingest.files.fields import Fields, is_interaction
from steplens.ingest.files.spelling import structure
from steplens.ingest.messages import first_of, role_of
from steplens.schemas.jsontext import as_text

_REQUEST_KEYS = ("request", "body", "params")
_RESPONSE_KEYS = ("response", "completion", "result")
_REPLY_KEYS = ("choices", "output", "content", "role", "usage")
# Responses items that are no part of the conversation.
_SILENT_ITEMS = ("reasoning", "item_reference", "mcp_list_tools", "mcp_approval_request", "compaction")


def is_message(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    if "role" in item:  # a table of interactions can have a column of that name too
        return "content" in item or not is_interaction(item)
    kind = as_text(item.get("type"))
    if kind in _SILENT_ITEMS or (kind.endswith(("_call", "_call_output")) and kind != "tool_call"):
        return True
    return not is_interaction(item) and bool(role_of(item))


def is_transcript(fields: Fields) -> bool:
    if "messages" in fields or _request_key(fields):
        return True
    if _has_messages(fields.get("input")) or _has_messages(fields.get("output")):
        return "type" not in fields
    response = fields.get("response")
    return "input" in fields and (
        (isinstance(response, dict) and "output" in response) or ("instructions" in fields and "output" not in fields)
    )


def answers(response: Any, request: Any) -> bool:
    """Whether a row is the bare response to the row before it."""
    if not (isinstance(response, dict) and isinstance(request, dict)):
        return False
    is_response = "choices" in response or "stop_reason" in response or response.get("object") == "response"
    if not is_response or _asks(response):
        return False
    return _asks(request) and request.keys().isdisjoint((*_RESPONSE_KEYS, *_REPLY_KEYS))


def conversation(messages: list[Any]) -> list[Any]:
    return [each for each in messages if not (isinstance(each, dict) and each.get("type") in _SILENT_ITEMS)]


def as_session(fields: Fields) -> Fields:
    """Gather the system prompt, the messages and the reply under `messages`. Other fields are left as they are."""
    if key := _request_key(fields):
        fields = fields.pop(key) | fields
    given = structure(fields.pop("messages")) if "messages" in fields else fields.pop("input", [])
    if isinstance(given, str) and not given.lstrip().startswith("["):
        given = [{"role": "user", "content": given}]
    if not isinstance(given, list):
        return fields | {"messages": given}
    response = _take_response(fields, given)
    system = fields.pop("system", None) or fields.pop("instructions", None) or response.get("instructions")
    opening = [{"role": "system", "content": system}] if system else []
    usage = response["usage"] if isinstance(response.get("usage"), dict) else {}
    found = {
        "tools": fields.pop("functions", None) or response.get("tools"),
        "model": response.get("model"),
        "started_at": first_of(response, ("created", "created_at")),
        "input_tokens": _input_tokens(usage),
        "output_tokens": first_of(usage, ("completion_tokens", "output_tokens")),
    }
    messages = conversation([*opening, *given, *_reply(response)])
    return {name: value for name, value in found.items() if value} | fields | {"messages": messages}


def _asks(fields: Fields) -> bool:
    return "messages" in fields or "input" in fields


def _has_messages(value: Any) -> bool:
    return isinstance(value, list) and any(map(is_message, value))


def _request_key(fields: Fields) -> str | None:
    for key in _REQUEST_KEYS:
        if isinstance(request := fields.get(key), dict) and _asks(request):
            return key
    return None


def _take_response(fields: Fields, messages: list[Any]) -> Fields:
    is_answered = bool(messages) and is_message(messages[-1]) and role_of(messages[-1]) == "assistant"
    for key in ("response", "completion", "output"):
        if isinstance(fields.get(key), str) and not is_answered:
            fields["content"] = fields.pop(key)
    for key in _RESPONSE_KEYS:
        response = fields.get(key)
        if isinstance(response, dict):
            # Batch APIs wrap the response once more.
            inner = first_of(response, ("body", "message"))
            response = inner if isinstance(inner, dict) else response
            if not response.keys().isdisjoint(_REPLY_KEYS):
                del fields[key]
                return response
    # Text beside a finished conversation is something else, such as the expected answer.
    beside = {"output"} if isinstance(fields.get("output"), str) else set()
    inline = {name: fields.pop(name) for name in _REPLY_KEYS if name in fields.keys() - beside}
    return inline | {name: fields[name] for name in ("created", "created_at") if inline and name in fields}


def _reply(response: Fields) -> list[Any]:
    match response:
        case {"choices": [{"message": dict(message)}, *_]}:
            # The next request repeats the message without its empty fields, and has to match it.
            return [{name: value for name, value in message.items() if value not in (None, [])}]
        case {"output": list(items)}:
            return items
        case {"output": dict(message)} if is_message(message):
            return [message]
        case {"output": output}:
            return [{"role": "assistant", "content": output}]
        case {"content": _} | {"tool_calls": _}:
            return [{"role": "assistant"} | {n: response[n] for n in ("content", "tool_calls") if n in response}]
    return []


def _input_tokens(usage: Fields) -> int:
    """Anthropic counts cached tokens apart from the rest."""
    names = ("prompt_tokens" if "prompt_tokens" in usage else "input_tokens", "cache_read_input_tokens")
    counts = (str(usage.get(name)).removesuffix(".0") for name in (*names, "cache_creation_input_tokens"))
    return sum(int(count) for count in counts if count.isdecimal() and len(count) < 20)
