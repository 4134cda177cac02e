"""The OpenTelemetry GenAI conventions, with content in attributes, span events or log records."""

from typing import Any

from steplens.ingest.messages import Message, as_list, first_of, read_message, read_parts, result_text
from steplens.ingest.telemetry.dialects import langgraph
from steplens.ingest.telemetry.reading import prompt_of, reply_of, shared_tools, tool_run, usage_of
from steplens.ingest.telemetry.vocabulary import ModelCall, Prompt, Reading, Source, ToolRun, Wrapper
from steplens.ingest.tools import read_tool
from steplens.schemas.jsontext import as_text, parsed
from steplens.schemas.session import Usage
from steplens.schemas.spans import Event

_MODEL_OPERATIONS = frozenset({"chat", "text_completion", "generate_content", "completion", "responses"})
_AGENT_OPERATIONS = frozenset({"invoke_agent", "invoke_workflow"})
_DETAILS = "gen_ai.client.inference.operation.details"
_CHOICE = "gen_ai.choice"
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_TOOL_FINISHES = ("tool_calls", "tool_call", "tool-calls", "tool_use", "function_call")
_INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "gen_ai.aggregated_usage.input_tokens")
_OUTPUT_TOKENS = (
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "gen_ai.aggregated_usage.output_tokens",
)
_CACHED_TOKENS = (
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "gen_ai.usage.details.cache_read_tokens",
)
_BLOCKS = ('[{"text"', '[{"tool', '[{"reasoningContent"', '[{"image"', '[{"document"', "[]")
_LANGGRAPH_KEYS = ("lc_agent_name", "langgraph_checkpoint_ns")
_ELIDED = "<elided>"


def read(source: Source) -> Reading | None:
    attributes = source.attributes
    operation = as_text(attributes.get("gen_ai.operation.name"))
    if not operation and not (operation := _implied_operation(attributes)):
        return None
    if operation in _MODEL_OPERATIONS:
        return model_call(source)
    if operation == "execute_tool":
        return tool(source)
    if operation == "retrieval":
        query, found = attributes.get("gen_ai.retrieval.query.text"), attributes.get("gen_ai.retrieval.documents")
        return tool_run(attributes.get("gen_ai.data_source.id") or source.span.name, query, found)
    return _agent(source) if operation in _AGENT_OPERATIONS else Wrapper(usage=usage(attributes))


def _implied_operation(attributes: dict[str, Any]) -> str:
    if "gen_ai.tool.name" in attributes:
        return "execute_tool"
    if "gen_ai.request.model" in attributes or "gen_ai.input.messages" in attributes:
        return "chat"
    if "gen_ai.agent.name" in attributes or "pydantic_ai.all_messages" in attributes:
        return "invoke_agent"
    return "other" if usage(attributes) else ""


def model_name(attributes: dict[str, Any]) -> str:
    return as_text(attributes.get("gen_ai.response.model") or attributes.get("gen_ai.request.model"))


def usage(attributes: dict[str, Any]) -> Usage | None:
    tokens = (first_of(attributes, keys) for keys in (_INPUT_TOKENS, _OUTPUT_TOKENS, _CACHED_TOKENS))
    return usage_of(model_name(attributes), *tokens)


def model_call(source: Source) -> ModelCall:
    attributes, events = _with_details(source), source.span.events
    prompt, _ = prompt_of(source, first_of(attributes, ("gen_ai.input.messages", "gen_ai.prompt")))
    if not prompt.entries:
        prompt = Prompt([event for event in events if event.name in _MESSAGE_EVENTS], _event_message)
    reply = reply_of(
        source, _first_choice(source, first_of(attributes, ("gen_ai.output.messages", "gen_ai.completion")))
    )
    if reply is None:
        reply = _chosen_reply(events)
    call = ModelCall(prompt, reply, usage(attributes), shared_tools(attributes.get("gen_ai.tool.definitions")))
    call.model = model_name(attributes)
    call.instructions = _instructions(source, attributes.get("gen_ai.system_instructions"))
    call.asked_for_tools = any(
        why in _TOOL_FINISHES for why in as_list(attributes.get("gen_ai.response.finish_reasons"))
    )
    prefix = "traceloop.association.properties."
    call.agent = langgraph.agent_name({key: attributes.get(prefix + key) for key in _LANGGRAPH_KEYS})
    if source.span.scope == "pydantic-ai":
        call.answer_tool = "final_result"
    return call


def _first_choice(source: Source, logged: Any) -> Any:
    """Output messages are alternatives, of which the application uses the first, unless they are parts of one reply."""
    value = parsed(logged)
    if isinstance(value, list) and "gen_ai.request.choice.count" in source.attributes:
        value = value[:1]
    return value or None


def _with_details(source: Source) -> dict[str, Any]:
    attributes = source.attributes
    for event in source.span.events:
        if event.name in (_DETAILS, "gen_ai.content.prompt", "gen_ai.content.completion"):
            # Strands writes one event for each message.
            earlier, later = attributes.get("gen_ai.input.messages"), event.attributes.get("gen_ai.input.messages")
            attributes = event.attributes | attributes
            if earlier and later and earlier != later and "gen_ai.input.messages" not in source.attributes:
                attributes["gen_ai.input.messages"] = as_list(source.json(earlier)) + as_list(source.json(later))
    return attributes


def _instructions(source: Source, logged: Any) -> str:
    value = source.json(logged)
    return read_parts(value).text if isinstance(value, list) else as_text(logged)


def _event_fields(event: Event) -> dict[str, Any]:
    body = parsed(event.body or event.attributes.get("gen_ai.event.content"))
    return body if isinstance(body, dict) else event.attributes


def _event_message(event: Event) -> Message:
    return _message_of(_event_fields(event), _MESSAGE_EVENTS[event.name])


def _message_of(fields: dict[str, Any], role: str) -> Message:
    content = fields.get("content")
    if isinstance(content, str) and content.startswith(_BLOCKS):
        content = parsed(content)
    if isinstance(content, dict) and "parts" in content:
        return read_message({"role": role} | content)
    message = read_message(fields | {"role": role, "content": None if content == _ELIDED else content})
    if role == "tool" and content is None:
        message.results.clear()
    return message


def _chosen_reply(events: list[Event]) -> Message | None:
    choices = [_event_fields(event) for event in events if event.name == _CHOICE]
    if not choices:
        return None
    choice = next((choice for choice in choices if not choice.get("index")), choices[0])
    message = choice.get("message")
    fields = message if isinstance(message, dict) else {"content": first_of(choice, ("message", "content"))}
    reply = _message_of({"tool_calls": choice.get("tool_calls")} | fields, "assistant")
    # With content capture off, calls are still named.
    for call, raw in zip(reply.calls, as_list(fields.get("tool_calls")), strict=False):
        if isinstance(raw, dict) and isinstance(raw.get("function"), dict) and raw["function"].get("arguments") is None:
            call.arguments = None
    if reply.text or reply.calls:
        return reply
    # An empty reply is a real one only if content is being captured.
    return reply if any(_event_fields(event).get("content") not in (None, _ELIDED) for event in events) else None


def tool(source: Source) -> Reading:
    attributes, events = source.attributes, source.span.events
    name = attributes.get("gen_ai.tool.name") or source.span.name.removeprefix("execute_tool ")
    if name == "(merged tools)":
        return Wrapper()  # Google ADK sums up parallel calls in one more span
    arguments = first_of(attributes, ("gen_ai.tool.call.arguments", "tool_arguments"))
    result = first_of(attributes, ("gen_ai.tool.call.result", "tool_response"))
    run = tool_run(name, arguments, result, attributes.get("gen_ai.tool.call.id"))
    for event in events:
        _add_tool_event(run, event)
    run.failed |= attributes.get("gen_ai.tool.status") == "error" or "error.type" in attributes
    if schema := attributes.get("gen_ai.tool.json_schema"):
        description = attributes.get("gen_ai.tool.description")
        run.definition = read_tool({"name": run.name, "description": description, "parameters": schema})
    return run


def _add_tool_event(run: ToolRun, event: Event) -> None:
    """Strands writes a tool's arguments and result as if they were a model's input and output."""
    fields = event.attributes
    if event.name == "gen_ai.tool.message" and run.arguments is None:
        run.arguments = tool_run(run.name, fields.get("content"), None).arguments
    elif event.name == _CHOICE and run.result is None:
        run.result = result_text(parsed(fields.get("message")) or "")
    elif event.name == _DETAILS:
        for raw in as_list(parsed(first_of(fields, ("gen_ai.input.messages", "gen_ai.output.messages")))):
            message = read_parts(raw.get("parts") if isinstance(raw, dict) else None)
            if message.calls and run.arguments is None:
                run.arguments = message.calls[0].arguments
            if message.results and run.result is None:
                run.result = message.results[0].text


def _agent(source: Source) -> Wrapper:
    attributes = _with_details(source)
    name = as_text(first_of(attributes, ("gen_ai.agent.name", "agent_name")))
    given = first_of(attributes, ("gen_ai.input.messages", "pydantic_ai.all_messages"))
    answer = first_of(attributes, ("gen_ai.output.messages", "final_result"))
    for event in source.span.events:
        if event.name == "gen_ai.user.message":
            given = _event_message(event).text
        elif event.name == _CHOICE:
            answer = _event_fields(event).get("message")
    tools = shared_tools(first_of(attributes, ("gen_ai.tool.definitions", "gen_ai.agent.tools")))
    return Wrapper(
        True,
        langgraph.graph_name(name),
        given,
        answer,
        usage(attributes),
        tools,
        accumulates="strands" in source.span.scope,
    )
