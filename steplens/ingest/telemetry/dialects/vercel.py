"""The Vercel AI SDK up to version 6. Version 7 writes the GenAI conventions."""

from steplens.ingest.messages import Message, as_list, first_of, read_parts
from steplens.ingest.telemetry.dialects import genai
from steplens.ingest.telemetry.reading import prompt_of, shared_tools, tool_run, usage_of
from steplens.ingest.telemetry.vocabulary import ModelCall, Reading, Source, Wrapper
from steplens.schemas.jsontext import as_text, parsed

_REPLY_KEYS = ("ai.response.text", "ai.response.object")


def read(source: Source) -> Reading | None:
    attributes = source.attributes
    if "ai.operationId" not in attributes:
        return None
    operation = as_text(attributes["ai.operationId"])
    if operation == "ai.toolCall":
        arguments = first_of(attributes, ("ai.toolCall.args", "ai.toolCall.input"))
        result = first_of(attributes, ("ai.toolCall.result", "ai.toolCall.output"))
        return tool_run(attributes.get("ai.toolCall.name"), arguments, result, attributes.get("ai.toolCall.id"))
    model = genai.model_name(attributes) or as_text(attributes.get("ai.model.id"))
    usage = usage_of(
        model,
        first_of(attributes, ("ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens")),
        first_of(attributes, ("ai.usage.outputTokens", "ai.usage.completionTokens")),
        first_of(attributes, ("ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens")),
    )
    if not operation.endswith((".doGenerate", ".doStream")):
        name = as_text(attributes.get("ai.telemetry.functionId"))
        return Wrapper(
            "ai.prompt" in attributes, name, attributes.get("ai.prompt"), first_of(attributes, _REPLY_KEYS), usage
        )
    prompt, _ = prompt_of(source, attributes.get("ai.prompt.messages"))
    call = ModelCall(prompt, _reply(source), usage, shared_tools(attributes.get("ai.prompt.tools")), model)
    call.asked_for_tools = attributes.get("ai.response.finishReason") == "tool-calls"
    return call


def _reply(source: Source) -> Message | None:
    text, logged_calls = first_of(source.attributes, _REPLY_KEYS), source.attributes.get("ai.response.toolCalls")
    if text is None and logged_calls is None:
        return None
    calls = [call | {"type": "tool-call"} for call in as_list(source.json(logged_calls)) if isinstance(call, dict)]
    reply = read_parts([as_text(text), *calls])
    if reply.calls and isinstance(parsed(logged_calls), str):
        reply.calls[-1].arguments = None
    return reply
