"""Says what in a session's telemetry limits its scores, and what to change."""

from collections.abc import Iterator

from steplens.ingest.telemetry.model_calls import Call
from steplens.ingest.telemetry.tree import Node
from steplens.ingest.telemetry.vocabulary import ModelCall
from steplens.schemas.session import Diagnosis, Session

# Fixes by a word of the instrumentation scope's name; the first that fits is given, and "" fits all.
_NAME_THE_SESSION = {
    "openinference": "Run each turn inside `with openinference.instrumentation.using_session(session_id)`.",
    "langfuse": "Run each turn inside `with langfuse.propagate_attributes(session_id=...)`.",
    "traceloop": 'Call `Traceloop.set_association_properties({"session_id": ...})` before each turn.',
    "pydantic-ai": "Pass `conversation_id` to each run of the agent.",
    "strands": 'Create the agent with `trace_attributes={"session.id": ...}`.',
    "vercel": "Set `sessionId` in the telemetry metadata (AI SDK 6) or the runtime context (AI SDK 7).",
    "": "Set the `session.id` attribute on a span around each turn.",
}
_CAPTURE_CONTENT = {
    "gcp.vertex.agent": "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY.",
    "openinference": "Unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and the like.",
    "langfuse": "Leave `capture_input` and `capture_output` on.",
    "traceloop": "Set TRACELOOP_TRACE_CONTENT=true.",
    "pydantic-ai": "Instrument with `InstrumentationSettings(include_content=True)`.",
    "vercel": "Leave `recordInputs` and `recordOutputs` on in the telemetry settings.",
    "": "Set OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY, or export logs to /v1/logs.",
}
_DEFINE_TOOLS = {
    "strands": "Set OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental,gen_ai_tool_definitions.",
    "steplens": "Pass `tools` when opening the session.",
    "": "Set `gen_ai.tool.definitions` (a JSON array) on the model's span or the agent's.",
}
_SCOPE_WORDS = {"ai": "vercel", "gen_ai": "vercel"}


def diagnose(session: Session, nodes: list[Node], calls: list[Call]) -> Iterator[Diagnosis]:
    known = calls[0][0] if calls else next((node for node in nodes if node.reading), nodes[0])
    is_unnamed = session.session_id == nodes[0].span.trace_id and not any(node.session_id for node in nodes)
    if is_unnamed and session.interactions:
        problem = "The trace names no session, so each turn of a conversation is scored alone."
        yield Diagnosis("no_session_id", problem, _fix(_NAME_THE_SESSION, known))
    if blank := next((node for node, call in calls if _is_blank(node, call)), None):
        problem = "Model calls carry no messages, so requests, replies, arguments and results cannot be scored."
        yield Diagnosis("content_capture_off", problem, _fix(_CAPTURE_CONTENT, blank))
    if any(step.tool_name and not step.tools for step in session.interactions):
        problem = "No tool definitions were sent, so tool names and arguments cannot be checked against them."
        yield Diagnosis("no_tool_definitions", problem, _fix(_DEFINE_TOOLS, known))
    if any(node.span.dropped_attributes for node in nodes):
        problem = "The exporter dropped attributes, and messages with them: by default it keeps only 128 a span."
        yield Diagnosis("truncated_attribute", problem, "Set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=100000.")
    elif any(node.cuts for node in nodes):
        fix = "Raise or unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT."
        yield Diagnosis("truncated_attribute", "An attribute was cut off, and only its start could be read.", fix)
    if broken := next((node for node in nodes if node.unreadable), None):
        problem = f"The span {broken.span.span_id} is malformed, so it is kept but not scored."
        yield Diagnosis("unreadable_span", problem, "Compare its raw attributes with what its convention asks for.")
    elif not session.interactions and not any(node.reading for node in nodes):
        problem = "No span shows a model call, a tool or an agent in a known convention. The spans are kept."
        fix = "Instrument the model client with OpenInference or OpenTelemetry GenAI, or log with the steplens SDK."
        yield Diagnosis("unknown_dialect", problem, fix)


def _is_blank(node: Node, call: ModelCall) -> bool:
    if node.span.failed or node.cuts or node.span.dropped_attributes:
        return False
    entries = call.prompt.entries
    if call.reply is None or not entries:
        return True
    return any(each.arguments is None for each in call.reply.calls)


def _fix(fixes: dict[str, str], node: Node) -> str:
    scope = _SCOPE_WORDS.get(node.span.scope, node.span.scope)
    if any(key.startswith("traceloop.") for key in node.attributes):
        scope = "traceloop"
    return next(fix for word, fix in fixes.items() if word in scope)
