"""OpenInference, and the Deepchecks client's hand-built spans, which borrow its attributes."""

from functools import lru_cache, partial
from typing import Any

from steplens.ingest.messages import ROLES, Message, ToolCall, ToolResult, read_parts, result_text
from steplens.ingest.telemetry.dialects import langgraph, smolagents
from steplens.ingest.telemetry.reading import (
    flattened_lists,
    one_reply,
    prompt_of,
    reply_of,
    shared_tools,
    tool_run,
    usage_of,
)
from steplens.ingest.telemetry.vocabulary import ModelCall, Prompt, Reading, Source, ToolRun, Wrapper
from steplens.schemas.jsontext import as_text, parsed
from steplens.schemas.session import Usage

_HIDDEN = "__REDACTED__"
_HAND_OFF = "handoff to "


def read(source: Source) -> Reading | None:
    kind = source.attributes.get("openinference.span.kind")
    if kind is None:
        # The kind is set last, so it is the first to go where the exporter drops the newest attributes.
        is_crowded_out = source.span.dropped_attributes and "llm.input_messages" in flattened_lists(source.attributes)
        return _model_call(source) if is_crowded_out else None
    kind = as_text(kind).upper()
    if kind == "LLM":
        return _model_call(source)
    if kind == "TOOL":
        return _tool_run(source)
    if kind == "RETRIEVER":
        return _retrieval(source)
    return _wrapper(source, kind)


def _model_call(source: Source) -> Reading:
    attributes, span = source.attributes, source.span
    lists = flattened_lists(attributes)
    inputs, outputs = lists.get("llm.input_messages"), lists.get("llm.output_messages")
    model = as_text(attributes.get("llm.model_name"))
    usage = _usage(attributes, model)
    if not (inputs or outputs or usage) and span.name.endswith("._prepare_chat_with_tools"):
        return Wrapper()  # LlamaIndex gives this helper the kind of a model call
    is_smolagents = span.scope.endswith("smolagents") and bool(span.parent_id)
    read_one = partial(_smolagents_message if is_smolagents else _message, attributes)
    request: dict[str, Any] = {}
    if inputs:
        prompt = Prompt(inputs, read_one)
        if span.dropped_attributes and not outputs:
            prompt = _whole_prompt(source, prompt)
    else:
        prompt, request = prompt_of(source, _shown(attributes, "input.value"))
    if not outputs:
        reply = None if span.failed else reply_of(source, _shown(attributes, "output.value"))
    elif len(outputs) == 1:
        reply = _message(attributes, outputs[0])
    else:
        reply = one_reply(_message(attributes, prefix) for prefix in outputs)
    if reply and not (reply.text or reply.calls) and attributes.get("output.value") == _HIDDEN:
        reply = None
    _note_length_limit(source, reply)
    definitions = [attributes.get(key) for key in map(_schema_key, lists.get("llm.tools", ()))]
    call = ModelCall(prompt, reply, usage, shared_tools(definitions or request.get("tools")), model)
    call.instructions = as_text(attributes.get("full_prompt.value"))
    call.asked_for_tools = attributes.get("llm.finish_reason") == "tool_calls"
    if is_smolagents:
        call.answer_tool, call.pools_results = smolagents.ANSWER_TOOL, True
    elif "metadata" in attributes:
        call.agent = langgraph.agent_name(_metadata(attributes))
    return call


def _whole_prompt(source: Source, partial_prompt: Prompt) -> Prompt:
    """An exporter that runs out of room drops either the oldest attributes or, as here, maybe the newest."""
    if "input.value" in source.attributes:
        prompt, _ = prompt_of(source, source.attributes["input.value"])
        if prompt.entries and isinstance(prompt.entries[0], dict):
            return prompt
    partial_prompt.cut = "llm.input_messages.0.message.role" in source.attributes
    return partial_prompt


def _note_length_limit(source: Source, reply: Message | None) -> None:
    """A request cut off mid-JSON shows the exporter's length limit, and arguments of that length were cut too."""
    request = source.attributes.get("input.value")
    if isinstance(request, str) and request.startswith(('{"', '[{"')) and not request.rstrip().endswith(("}", "]")):
        source.cuts += 1
        for call in reply.calls if reply else ():
            if isinstance(call.arguments, str) and len(call.arguments) == len(request):
                call.arguments = None


@lru_cache(maxsize=1024)
def _schema_key(prefix: str) -> str:
    return prefix + "tool.json_schema"


@lru_cache(maxsize=4096)
def _message_keys(prefix: str) -> tuple[str, ...]:
    fields = ("role", "content", "tool_call_id", "name", "function_call_name", "contents.0.message_content.type")
    return tuple(f"{prefix}message.{field}" for field in fields)


@lru_cache(maxsize=4096)
def _call_keys(prefix: str, number: int) -> tuple[str, ...]:
    fields = ("function.name", "function.arguments", "id")
    return tuple(f"{prefix}message.tool_calls.{number}.tool_call.{field}" for field in fields)


def _message(attributes: dict[str, Any], prefix: str) -> Message:
    role_key, content_key, call_id_key, name_key, function_key, part_key = _message_keys(prefix)
    get = attributes.get
    role = ROLES.get(as_text(get(role_key)).lower(), "")
    text = get(content_key)
    if not text and (part_key in attributes or f"{prefix}message.contents.0.message_content.text" in attributes):
        text = read_parts(_parts(attributes, prefix)).text
    text = "" if text == _HIDDEN else as_text(text)
    if role == "tool" or call_id_key in attributes:
        text = result_text(parsed(text)) if text.startswith('[{"type"') else text
        return Message("tool", "", [], [ToolResult(text, as_text(get(call_id_key)), as_text(get(name_key)))])
    if role in ("system", "user"):
        return Message(role, text, [], [])
    calls: list[ToolCall] = []
    while (keys := _call_keys(prefix, len(calls)))[0] in attributes or keys[2] in attributes:
        arguments = get(keys[1], "")
        calls.append(
            ToolCall(as_text(get(keys[0])), None if arguments == _HIDDEN else arguments, as_text(get(keys[2])))
        )
    if function_key in attributes:
        calls.append(ToolCall(as_text(get(function_key)), get(f"{prefix}message.function_call_arguments_json", "")))
    return Message(role or ("assistant" if calls or "output" in prefix else ""), text, calls, [])


def _parts(attributes: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    parts: list[dict[str, Any]] = []
    while True:
        key = f"{prefix}message.contents.{len(parts)}.message_content."
        kind, text = attributes.get(key + "type"), attributes.get(key + "text")
        if kind is None and text is None:
            return parts
        # Calls are also in `tool_calls`.
        parts.append({"type": "text" if kind in (None, "tool_use") else kind, "text": text} if text else _blank(kind))


def _blank(kind: Any) -> dict[str, Any]:
    return {"type": kind if kind in ("image", "audio", "video", "file") else "text"}


def _smolagents_message(attributes: dict[str, Any], prefix: str) -> Message:
    return smolagents.plain_message(attributes.get(prefix + "message.role"), _message(attributes, prefix))


def _tool_run(source: Source) -> Reading:
    attributes, span = source.attributes, source.span
    name = attributes.get("tool.name")
    if name is None and (span.name.startswith(_HAND_OFF) or span.name == "handoff"):
        return Wrapper()  # the model's own `transfer_to_*` call stands for it
    call_id = attributes.get("tool.id") or attributes.get("tool_call.id")
    if not call_id and "metadata" in attributes:
        call_id = _metadata(attributes).get("lc_tool_call_id")
    result = _shown(attributes, "output.value")
    if span.scope.endswith("smolagents") and "output.value" not in attributes and not span.failed:
        result = ""
    return tool_run(name or span.name, _shown(attributes, "input.value"), result, call_id)


def _retrieval(source: Source) -> ToolRun:
    attributes = source.attributes
    prefixes = flattened_lists(attributes).get("retrieval.documents", ())
    documents = [attributes.get(prefix + "document.content") for prefix in prefixes]
    found = documents or attributes.get("information_retrieval.value") or _shown(attributes, "output.value")
    return tool_run(source.span.name, _shown(attributes, "input.value"), found)


def _wrapper(source: Source, kind: str) -> Wrapper:
    attributes, span = source.attributes, source.span
    usage = _usage(attributes, as_text(attributes.get("llm.model_name") or attributes.get("embedding.model_name")))
    if kind not in ("AGENT", "CHAIN"):
        return Wrapper(usage=usage)
    name, label, is_agent = as_text(attributes.get("agent.name")), "", kind == "AGENT"
    if span.scope.endswith("langchain"):
        # The instrumentation calls any node an agent that has the word in its name.
        is_agent = langgraph.is_graph(span.name, attributes.get("metadata"))
        label = langgraph.graph_name(span.name)
        name = label if is_agent else ""
    elif is_agent and not name:
        name = as_text(attributes.get("graph.node.id")) or span.name.removesuffix(".run")
    given, returned = _shown(attributes, "input.value"), _shown(attributes, "output.value")
    return Wrapper(is_agent, name, given, returned, usage, label=label)


def _usage(attributes: dict[str, Any], model: str) -> Usage | None:
    get = attributes.get
    cached = get("llm.token_count.prompt_details.cache_read")
    return usage_of(model, get("llm.token_count.prompt"), get("llm.token_count.completion"), cached)


def _metadata(attributes: dict[str, Any]) -> dict[str, Any]:
    metadata = parsed(attributes["metadata"])
    return metadata if isinstance(metadata, dict) else {}


def _shown(attributes: dict[str, Any], key: str) -> Any:
    value = attributes.get(key)
    return None if value == _HIDDEN else value
