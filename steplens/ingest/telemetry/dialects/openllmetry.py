"""OpenLLMetry (Traceloop): decorated functions, and the numbered prompts of its earlier releases."""

from functools import partial
from typing import Any

from steplens.ingest.messages import Message, read_message
from steplens.ingest.telemetry.dialects import genai, langgraph
from steplens.ingest.telemetry.reading import flattened_lists, one_reply, shared_tools, tool_run, unquoted
from steplens.ingest.telemetry.vocabulary import ModelCall, Prompt, Reading, Source, Wrapper
from steplens.schemas.jsontext import as_text, parsed

_CALL_FIELDS = ("id", "name", "arguments")
_FUNCTION_FIELDS = ("name", "description", "parameters", "input_schema")


def read(source: Source) -> Reading | None:
    attributes = source.attributes
    if attributes.get("llm.request.type") in ("embedding", "rerank"):
        return Wrapper(usage=genai.usage(attributes))
    if "llm.request.type" in attributes or "gen_ai.prompt.0.role" in attributes or _lost_its_start(source):
        return _model_call(source)
    kind = attributes.get("traceloop.span.kind")
    if kind is None or attributes.get("gen_ai.operation.name") in ("chat", "execute_tool"):
        return None
    name = as_text(attributes.get("traceloop.entity.name")).rpartition("<locals>.")[2]
    given, returned = attributes.get("traceloop.entity.input"), unquoted(attributes.get("traceloop.entity.output"))
    if kind == "tool":
        return tool_run(name or source.span.name.removesuffix(".tool"), given, returned)
    label = langgraph.graph_name(name)
    return Wrapper(kind in ("agent", "workflow"), label if kind == "agent" else "", given, returned, label=label)


def _lost_its_start(source: Source) -> bool:
    return bool(source.span.dropped_attributes) and "gen_ai.completion.0.role" in source.attributes


def _model_call(source: Source) -> ModelCall:
    attributes = source.attributes
    call, lists = genai.model_call(source), flattened_lists(attributes)
    if inputs := lists.get("gen_ai.prompt"):
        call.prompt = Prompt(inputs, partial(_message, attributes, "user"))
        # An exporter that runs out of room drops either the oldest attributes or the newest.
        is_crowded = source.span.dropped_attributes and "gen_ai.completion" not in lists
        call.prompt.cut = bool(is_crowded) and "llm.request.functions" not in lists
    if outputs := lists.get("gen_ai.completion"):
        reply = one_reply(_message(attributes, "assistant", prefix) for prefix in outputs)
        call.reply = reply if reply.text or reply.calls or inputs else None
        call.asked_for_tools = attributes.get(outputs[0] + "finish_reason") == "tool_calls"
    if functions := lists.get("llm.request.functions"):
        call.tools = shared_tools([_fields(attributes, prefix, _FUNCTION_FIELDS) for prefix in functions])
    return call


def _message(attributes: dict[str, Any], default_role: str, prefix: str) -> Message:
    raw = {"role": default_role} | _fields(attributes, prefix, ("role", "content", "tool_call_id", "refusal"))
    if isinstance(content := raw.get("content"), str) and content.startswith('[{"type"') and raw["role"] != "tool":
        raw["content"] = parsed(content)
    elif content == "null" and raw["role"] == "assistant":
        del raw["content"]
    calls = raw["tool_calls"] = []
    while call := _fields(attributes, f"{prefix}tool_calls.{len(calls)}.", _CALL_FIELDS):
        calls.append(call)
    return read_message(raw)


def _fields(attributes: dict[str, Any], prefix: str, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := attributes.get(prefix + name)) is not None}
