"""Small OTLP exports, and sessions to log."""

import json
from copy import deepcopy

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from steplens.api import examples

START_NS = 1_790_000_000 * 10**9
PROTOBUF = {"content-type": "application/x-protobuf"}


def span(trace, number, parent=0, attributes=(), start=None, end=None):
    """Ids are small integers, and times are seconds after START_NS."""
    start = number if start is None else start
    made = Span(
        trace_id=trace.to_bytes(16),
        span_id=number.to_bytes(8),
        parent_span_id=parent.to_bytes(8) if parent else b"",
        name=f"span {number}",
        start_time_unix_nano=START_NS + int(start * 1e9),
        end_time_unix_nano=START_NS + int((start + 0.5 if end is None else end) * 1e9),
    )
    for key, value in dict(attributes).items():
        setattr(made.attributes.add(key=key).value, "int_value" if isinstance(value, int) else "string_value", value)
    return made


def reply(question="What is the capital of Norway?", answer="The capital of Norway is Oslo.", tokens=10):
    return {
        "openinference.span.kind": "LLM",
        "llm.model_name": "gpt-4o-mini",
        "llm.token_count.prompt": tokens,
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": question,
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": answer,
    }


def tool(name="get_forecast", arguments=None, result="Oslo: snow"):
    return {
        "openinference.span.kind": "TOOL",
        "tool.name": name,
        "input.value": json.dumps(arguments or {"city": "Oslo"}),
        "output.value": result,
    }


def export(*spans, resource=()):
    request = ExportTraceServiceRequest()
    group = request.resource_spans.add()
    for key, value in dict(resource).items():
        group.resource.attributes.add(key=key).value.string_value = value
    group.scope_spans.add().spans.extend(spans)
    return request.SerializeToString()


def send(client, *spans, resource=()):
    return client.http.post(
        "/v1/traces", content=export(*spans, resource=resource), headers=PROTOBUF
    ).raise_for_status()


def good_session(session_id, **fields):
    return deepcopy(examples.SESSIONS["interactions"]["value"]) | {"session_id": session_id} | fields


def bad_session(session_id, **fields):
    """It calls a tool that does not exist."""
    session = good_session(session_id, **fields)
    session["interactions"][0] |= {"action": 'get_climate(city="Oslo")', "tool_response": "Error: no such tool"}
    return session
