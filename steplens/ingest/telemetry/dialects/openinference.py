"""OpenInference, and the Deepchecks client's hand-built spans, which borrow its attributes."""

from functools import lru_cache, partial
from typing import Any

from steplens.ingest.messages import ROLES, Message, ToolCall, ToolResult, first_of, read_parts, result_text
from steplens.ingest.telemetry.dialects import langgraph, smolagents
from steplens.ingest.telemetry.reading import (
    flattened_lists,
    one_reply,
    prompt_of,
    reply_of,
    reported_usage,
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
    tools = shared_tools(list(map(attributes.get, map(_schema_key, lists.get("llm.tools", ())))))
    if inputs:
        prompt = Prompt(inputs, partial(_smolagents_message if is_smolagents else _message, attributes))
    else:
        prompt, request = prompt_of(source, _shown(attributes, "input.value"))
        tools = tools or shared_tools(request.get("tools"))
    call = ModelCall(prompt, _reply(source, outputs), usage, tools, model)
    if span.dropped_attributes:
        _restore(call, source)
    if "input.value" in attributes:
        _note_length_limit(source, call.reply)
    if "full_prompt.value" in attributes:
        call.instructions = as_text(attributes["full_prompt.value"])
    call.asked_for_tools = attributes.get("llm.finish_reason") == "tool_calls"
    if is_smolagents:
        call.answer_tool, call.pools_results = smolagents.ANSWER_TOOL, True
    elif "metadata" in attributes:
        call.agent = langgraph.agent_name(_metadata(attributes))
    return call


def _reply(source: Source, outputs: list[str] | None) -> Message | None:
    attributes = source.attributes
    if not outputs:
        return None if source.span.failed else reply_of(source, _shown(attributes, "output.value"))
    reply = _message(attributes, outputs[0])
    if len(outputs) > 1:
        reply = one_reply([reply, *(_message(attributes, prefix) for prefix in outputs[1:])])
    is_withheld = source.span.dropped_attributes or attributes.get("output.value") == _HIDDEN
    return None if is_withheld and not (reply.text or reply.calls) else reply


def _restore(call: ModelCall, source: Source) -> None:
    """Make up for dropped attributes from the raw request and response, which take only one attribute each."""
    attributes = source.attributes
    prompt, request = prompt_of(source, attributes.get("input.value"))
    if prompt.entries and isinstance(prompt.entries[0], dict) and not prompt.cut:
        call.prompt, call.instructions = prompt, as_text(request.get("instructions"))
        call.tools = shared_tools(request.get("tools")) or call.tools
    elif call.reply is None and call.usage is None:
        # Exporters drop either the oldest attributes or the newest.
        call.prompt.cut = "llm.input_messages.0.message.role" in attributes
    response = parsed(attributes.get("output.value"))
    if isinstance(response, dict):
        if response.keys() & {"choices", "output", "generations", "role"}:
            call.reply = reply_of(source, response)
        reported = response.get("llm_output") if isinstance(response.get("llm_output"), dict) else response
        call.usage = reported_usage(call.model, first_of(reported or {}, ("usage", "token_usage"))) or call.usage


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
    part = "contents.0.message_content."
    fields = ("role", "content", "tool_call_id", "name", "function_call_name", part + "type", part + "text")
    return tuple(f"{prefix}message.{field}" for field in fields)


@lru_cache(maxsize=4096)
def _call_keys(prefix: str, number: int) -> tuple[str, ...]:
    fields = ("function.name", "function.arguments", "id")
    return tuple(f"{prefix}message.tool_calls.{number}.tool_call.{field}" for field in fields)


def _message(attributes: dict[str, Any], prefix: str) -> Message:
    role_key, content_key, call_id_key, name_key, function_key, part_type_key, part_text_key = _message_keys(prefix)
    get = attributes.get
    role, text = get(role_key), get(content_key)
    role = ROLES.get(role.lower(), "") if type(role) is str else ""
    if not text and (part_type_key in attributes or part_text_key in attributes):
        text = read_parts(_parts(attributes, prefix)).text
    if type(text) is not str:
        text = as_text(text)
    if text == _HIDDEN:
        text = ""
    if role == "tool" or call_id_key in attributes:
        text = result_text(parsed(text)) if text.startswith('[{"type"') else text
        return Message("tool", "", [], [ToolResult(text, str(get(call_id_key, "")), str(get(name_key, "")))])
    if role == "system" or role == "user":
        return Message(role, text, [], [])
    calls: list[ToolCall] = []
    while (keys := _call_keys(prefix, len(calls)))[0] in attributes or keys[2] in attributes:
        arguments = get(keys[1], "")
        calls.append(
            ToolCall(str(get(keys[0], "")), None if arguments == _HIDDEN else arguments, str(get(keys[2], "")))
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
    return Wrapper(is_agent, name, given, returned, usage, label=label, accumulates="smolagents" in span.scope)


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
