"""Small decoded spans, for cases that no capture holds."""

import json

from steplens.schemas.spans import Span


def span(span_id, start, attributes=None, *, parent="", trace="t1", end=None, **fields):
    return Span(
        trace_id=trace,
        span_id=span_id,
        parent_id=parent,
        start_ns=start,
        end_ns=start + 1 if end is None else end,
        attributes=attributes or {},
        **fields,
    )


def user(text):
    return {"role": "user", "parts": [{"type": "text", "content": text}]}


def assistant(text="", *calls):
    """Each call is (id, name, arguments)."""
    parts = [{"type": "tool_call", "id": id_, "name": name, "arguments": arguments} for id_, name, arguments in calls]
    return {"role": "assistant", "parts": [{"type": "text", "content": text}, *parts]}


def result(call_id, response):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": response}]}


def chat(inputs, reply=None, tokens=None, session=None):
    """The attributes of a model call in the GenAI conventions."""
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "m",
        "gen_ai.input.messages": json.dumps(inputs),
    }
    if reply:
        attributes["gen_ai.output.messages"] = json.dumps([reply])
    if tokens:
        attributes["gen_ai.usage.input_tokens"] = tokens
    return attributes | ({"session.id": session} if session else {})


def tool(name, arguments, output=None, call_id=None):
    attributes = {"openinference.span.kind": "TOOL", "tool.name": name, "input.value": json.dumps(arguments)}
    return attributes | ({} if output is None else {"output.value": output}) | ({"tool.id": call_id} if call_id else {})


def agent(name, request=None, answer=None):
    attributes = {
        "openinference.span.kind": "AGENT",
        "agent.name": name,
        "input.value": request,
        "output.value": answer,
    }
    return {key: value for key, value in attributes.items() if value is not None}
