"""Reads what an agent returned, and writes the exchange down as a session."""

from typing import Any

from steplens.ingest.actions import parse_arguments
from steplens.ingest.chat import split_chat
from steplens.ingest.messages import as_list, first_of, read_message
from steplens.schemas.agents import AgentSpec
from steplens.schemas.errors import InvalidInput
from steplens.schemas.evaluations import Answer, ToolCall
from steplens.schemas.jsontext import as_text, parsed
from steplens.schemas.logged import MAX_NAME_LENGTH, LoggedSession

Messages = list[dict[str, Any]]

_QUESTION_KEYS = ("message", "question", "input", "query", "prompt")
_TOKEN_KEYS = {
    "input_tokens": ("input_tokens", "prompt_tokens"),
    "output_tokens": ("output_tokens", "completion_tokens"),
}


def prompt_messages(agent: AgentSpec, inputs: Any) -> Messages:
    """A case's inputs as a conversation. Fields beside the question follow it as JSON."""
    system = [{"role": "system", "content": agent.system_prompt}] if agent.system_prompt else []
    text = as_text(inputs)
    if isinstance(inputs, dict):
        if _is_conversation(inputs.get("messages")):
            return [*system, *inputs["messages"]]
        if key := next((key for key in _QUESTION_KEYS if isinstance(inputs.get(key), str)), None):
            rest = {name: value for name, value in inputs.items() if name != key}
            text = f"{inputs[key]}\n\n{as_text(rest)}" if rest else inputs[key]
    return [*system, {"role": "user", "content": text}]


def read_answer(agent: AgentSpec, inputs: Any, returned: Any) -> tuple[Answer, LoggedSession]:
    """Raises InvalidInput when it holds no answer. The session has no id yet."""
    fields = returned if isinstance(returned, dict) else {}
    messages = prompt_messages(agent, inputs)
    if fields.get("error") and not fields.get("output") and not agent.output_schema:
        raise InvalidInput(f"it reported an error: {as_text(fields['error'])}")
    if own := _own_messages(returned):
        roles = [read_message(message).role for message in own]
        messages = own if "user" in roles else messages + own
        answer = _answer_in(messages)
        answer.output = fields.get("output", answer.output)
    else:
        is_envelope = not fields.keys().isdisjoint(("output", "tool_calls"))
        calls = [_read_call(call) for call in as_list(fields.get("tool_calls"))]
        answer = Answer(output=fields.get("output") if is_envelope else returned, tool_calls=calls)
        messages += _as_messages(answer)
    if answer.output in (None, "") and not answer.tool_calls:
        raise InvalidInput("its answer is empty")
    if agent.output_schema:
        answer.output = parsed(answer.output)
    return answer, transcript(agent, messages, fields)


def transcript(agent: AgentSpec, messages: Messages, fields: dict[str, Any]) -> LoggedSession:
    usage = fields["usage"] if isinstance(fields.get("usage"), dict) else {}
    tokens = {name: count for name, keys in _TOKEN_KEYS.items() if type(count := first_of(usage, keys)) is int}
    tools = [tool for tool in as_list(fields.get("tools")) if isinstance(tool, dict)] or agent.tools
    return LoggedSession(session_id="-", messages=messages, tools=tools, model=agent.model, **tokens)


def _own_messages(returned: Any) -> Messages:
    found = returned
    if isinstance(returned, dict):
        choices = [choice for choice in as_list(returned.get("choices")) if isinstance(choice, dict)]
        found = [choices[0].get("message")] if choices else returned.get("messages")
    return found if _is_conversation(found) else []


def _is_conversation(value: Any) -> bool:
    is_objects = isinstance(value, list) and all(isinstance(message, dict) for message in value)
    return is_objects and any(read_message(message).role for message in value)


def _answer_in(messages: Messages) -> Answer:
    interactions, unanswered = split_chat(map(read_message, messages), ())
    steps = [] if unanswered else [step for step in interactions if step.turn == interactions[-1].turn]
    calls = [
        ToolCall(tool_name=step.tool_name, args=step.arguments, result=parsed(step.tool_response))
        for step in steps
        if step.tool_name
    ]
    return Answer(output=next((s.output for s in reversed(steps) if s.type == "generation"), None), tool_calls=calls)


def _read_call(raw: Any) -> ToolCall:
    fields = raw if isinstance(raw, dict) else {}
    fields = fields | fields["function"] if isinstance(fields.get("function"), dict) else fields
    name = first_of(fields, ("tool_name", "name"))
    if not name or not isinstance(name, str):
        raise InvalidInput("each of its `tool_calls` needs a `tool_name`")
    arguments = first_of(fields, ("args", "arguments", "input"))
    return ToolCall(
        tool_name=name[:MAX_NAME_LENGTH],
        args={} if arguments is None else parse_arguments(arguments),
        result=first_of(fields, ("result", "tool_return", "tool_response", "output")),
    )


def _as_messages(answer: Answer) -> Messages:
    messages: Messages = []
    for number, call in enumerate(answer.tool_calls):
        made = {"id": f"call_{number}", "function": {"name": call.tool_name, "arguments": call.args}}
        messages.append({"role": "assistant", "tool_calls": [made]})
        if call.result is not None:
            messages.append({"role": "tool", "tool_call_id": made["id"], "content": as_text(call.result)})
    return messages if answer.output is None else [*messages, {"role": "assistant", "content": as_text(answer.output)}]
