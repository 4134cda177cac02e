"""The pieces that dialects share when they read a span."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from steplens.ingest.actions import parse_arguments
from steplens.ingest.messages import Message, ToolResult, as_list, first_of, read_message, read_parts, result_text
from steplens.ingest.telemetry.vocabulary import Prompt, Source, ToolRun
from steplens.ingest.tools import read_tools
from steplens.schemas.errors import InvalidInput
from steplens.schemas.jsontext import as_text, loads, parsed
from steplens.schemas.session import Tool, Usage

_LIST_ITEM = re.compile(r"(\D+)\.(\d{1,9})\.")
_LETTER_ESCAPES = re.compile(r"\\\\|((?:\\u(?!00[0-9])[0-9a-fA-F]{4})+)")
_REQUEST_KEYS = ("messages", "contents", "input", "prompt")
_TEXT_KEYS = ("task", "query", "question", "input", "inputs", "prompt", "answer", "output", "outputs", "result")
_ENVELOPES = ('{"type"', '{"output"', '{"blocks"', '{"content"', '{"lc"', '[{"text"', '[{"json"', '[{"type"')
_MAX_CACHED_KEYS = 128
_MAX_TOKENS = 2**40


def flattened_lists(attributes: dict[str, Any]) -> dict[str, list[str]]:
    """For each list that is spread over keys such as `a.b.0.c`, its items' key prefixes (`a.b.0.`) in order."""
    keys = tuple(attributes)
    return _lists_in_common_layout(keys) if len(keys) <= _MAX_CACHED_KEYS else _lists_in(keys)


@lru_cache(maxsize=32768)
def _item_prefix(key: str) -> str:
    return match[0] if (match := _LIST_ITEM.match(key)) else ""


def _lists_in(keys: tuple[str, ...]) -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {}
    # Shorter prefixes first puts 9 before 10.
    for prefix in sorted(sorted(set(map(_item_prefix, keys)) - {""}), key=len):
        lists.setdefault(prefix.rsplit(".", 2)[0], []).append(prefix)
    return lists


_lists_in_common_layout = lru_cache(maxsize=512)(_lists_in)


def shared_tools(definitions: Any) -> Sequence[Tool]:
    """Read a list of definitions, as JSON or as a list of JSON. Equal lists are parsed once and shared."""
    if not definitions:
        return ()
    if isinstance(definitions, list) and isinstance(definitions[0], str):
        return _parsed_tools(tuple(map(str, definitions)))
    return _parsed_tools(as_text(definitions))


@lru_cache(maxsize=128)
def _parsed_tools(definitions: str | tuple[str, ...]) -> Sequence[Tool]:
    listed = parsed(definitions) if isinstance(definitions, str) else list(definitions)
    if isinstance(listed, list) and all(isinstance(name, str) and name[:1] != "{" for name in listed):
        return [Tool(name) for name in listed]
    # A list with a definition cut off would make that tool look unknown.
    if isinstance(listed, list) and any(isinstance(parsed(item), str) for item in listed):
        return ()
    return read_tools(listed)


def usage_of(model: str, input_tokens: Any, output_tokens: Any, cached_tokens: Any = None) -> Usage | None:
    if not (input_tokens or output_tokens):
        return None
    return Usage(model, count(input_tokens), count(output_tokens), count(cached_tokens))


def reported_usage(model: str, reported: Any) -> Usage | None:
    """Read the `usage` of a provider's response."""
    if not isinstance(reported, dict):
        return None
    breakdown = first_of(reported, ("prompt_tokens_details", "input_tokens_details"))
    return usage_of(
        model,
        first_of(reported, ("input_tokens", "prompt_tokens")),
        first_of(reported, ("output_tokens", "completion_tokens")),
        breakdown.get("cached_tokens") if isinstance(breakdown, dict) else None,
    )


def count(value: Any) -> int:
    if type(value) is int and 0 <= value < _MAX_TOKENS:
        return value
    # Counts also come as text or as floats.
    return int(match[1]) if value and (match := re.fullmatch(r"([0-9]{1,12})(\.[0-9]*)?", str(value))) else 0


def unquoted(logged: Any) -> Any:
    """Some instrumentations write every value as JSON, even text."""
    if isinstance(logged, str) and logged.startswith('"'):
        try:
            return loads(logged)
        except InvalidInput:
            pass
    return logged


def readable_json(text: str) -> str:
    """JSON with letters in place of its escapes for them, which instrumentations add and no reader wants."""
    if "\\u" not in text or parsed(text) is text:
        return text
    return _LETTER_ESCAPES.sub(lambda match: loads(f'"{match[1]}"') if match[1] else match[0], text)


def any_message(raw: Any) -> Message:
    return read_message(raw) if isinstance(raw, dict) else Message("user", as_text(raw))


def prompt_of(source: Source, logged: Any) -> tuple[Prompt, dict[str, Any]]:
    """Read a model's input (a request, a list of messages or plain text); also give the request's other fields."""
    cuts = source.cuts
    value = source.json(logged)
    request = value if isinstance(value, dict) else {}
    if request and "role" not in request:
        value = first_of(request, _REQUEST_KEYS) or ([] if source.cuts > cuts else logged)
    entries = as_list(value or None)
    if len(entries) == 1 and isinstance(entries[0], list):
        entries = entries[0]
    if entries and not _is_message(entries[0]):
        entries = [as_text(value)]
    return Prompt(entries, any_message, source.cuts > cuts), request


def reply_of(source: Source, logged: Any) -> Message | None:
    """Read a model's output: a response, messages or plain text."""
    if logged is None:
        return None
    cuts = source.cuts
    value = source.json(logged)
    match value:
        case {"choices": [{"message": dict(message)}, *_]} | {"content": {"parts": _} as message}:
            value = message
        case {"generations": [[{"message": dict(message)}, *_], *_]}:
            value = message
        case {"object": "response", "output": list(items)}:
            value = items
    entries = as_list(value)
    if not entries or not all(map(_is_message, entries)):
        return Message("assistant", as_text(logged))
    reply = one_reply(map(read_message, entries))
    if source.cuts > cuts and reply.calls:
        reply.calls[-1].arguments = None
    return reply


def one_reply(messages: Iterable[Message]) -> Message:
    """The Responses API writes one reply as several messages."""
    reply = Message("assistant")
    for message in messages:
        if message.role and message.text:
            reply.text = f"{reply.text}\n{message.text}" if reply.text else message.text
        reply.calls += message.calls
        reply.results += message.results
        reply.answer += message.answer
    return reply


def _is_message(raw: Any) -> bool:
    if not isinstance(raw, dict):
        return False
    return "role" in raw or "lc" in raw or as_text(raw.get("type")) in ("reasoning", "message") or _is_item(raw)


def _is_item(raw: dict[str, Any]) -> bool:
    kind = as_text(raw.get("type"))
    if kind in ("system", "human", "ai", "tool"):
        return "data" in raw or "content" in raw
    return kind.endswith(("_call", "_call_output"))


def tool_run(name: Any, arguments: Any, result: Any, call_id: Any = None) -> ToolRun:
    """Read a tool span's input and output, out of the envelopes that decorators and frameworks put them in."""
    run = ToolRun(as_text(name), parse_arguments(arguments), None, as_text(call_id))
    if isinstance(given := run.arguments, dict) and ("kwargs" in given or "input_str" in given):
        _unwrap_arguments(run, given)
    elif isinstance(given, str):
        # A lone value stands for itself; an object that does not parse was cut off.
        run.arguments = None if given.startswith('{"') else [given]
    if result is None:
        return run
    if isinstance(result, str) and not result.startswith(_ENVELOPES):
        run.result = unquoted(result)
    elif (answer := _enveloped_result(parsed(result))) is not None:
        run.result, run.failed, run.call_id = answer.text, bool(answer.error), run.call_id or answer.call_id
    else:
        run.result = as_text(result)
    return run


def _unwrap_arguments(run: ToolRun, given: dict[str, Any]) -> None:
    match given:
        case {"input_str": text}:
            inputs, options = given.get("inputs"), given.get("kwargs")
            run.arguments = inputs if isinstance(inputs, dict) else [text]
            if isinstance(options, dict):
                run.call_id = run.call_id or as_text(options.get("tool_call_id"))
        case {"kwargs": dict(named)} if given.keys() <= {"args", "kwargs", "sanitize_inputs_outputs"}:
            positional = as_list(given.get("args"))
            run.arguments = [*positional, *named.values()] if positional else named


def _enveloped_result(value: Any) -> ToolResult | None:
    match value:
        case {"output": output, "kwargs": dict()}:
            return _enveloped_result(output) or ToolResult(as_text(output))
        case {"blocks": blocks, "raw_output": _}:
            return ToolResult(result_text(blocks), error=value.get("is_error") is True)
        case {"type": "tool", "data": dict()} | {"type": "tool", "tool_call_id": _} | {"lc": _, "kwargs": dict()}:
            return next(iter(read_message(value).results), None)
        case list() if (text := result_text(value)) != as_text(value):
            return ToolResult(text)
    return None


def spoken_text(logged: Any, role: str) -> str:
    """The user's request or the agent's reply, out of what an agent's span logged as its input or output."""
    value = parsed(logged)
    while True:
        match value:
            case {"args": [first, *_], "kwargs": dict()}:
                value = first
            case {"args": [], "kwargs": dict(named)}:
                value = named
            case {"messages": list(messages)}:
                value = messages
            case dict() if _is_message(value):
                value = [value]
            case dict() if (inner := first_of(value, _TEXT_KEYS)) is not None and (role == "user" or len(value) <= 2):
                value = inner
            case [dict(first), *_] if _is_message(first):
                newest_first = map(any_message, reversed(value))
                return next(
                    (text for each in newest_first if each.role == role and (text := each.answer or each.text)), ""
                )
            case [{"type": "text"}, *_]:
                return read_parts(value).text
            case str() if value is logged and value.startswith(('{"', '[{"')):
                return ""  # cut off, and the latest words come last
            case _:
                return as_text(value or None)
