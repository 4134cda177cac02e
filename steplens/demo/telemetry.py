"""Traces the demo agent's conversations in the GenAI conventions, as an instrumented agent would."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random
from typing import Any

from opentelemetry.trace import Span, StatusCode, Tracer, use_span

from steplens.demo.agent import SYSTEM_PROMPT, TOOLS, Call, Conversation


class Recorder:
    def __init__(self, tracer: Tracer, session_id: str, start_ns: int) -> None:
        self._tracer, self._session_id, self._now = tracer, session_id, start_ns
        self._pace = Random(session_id)
        self._messages = [_message("system", _text(SYSTEM_PROMPT))]

    def record(self, conversation: Conversation) -> None:
        root = {"gen_ai.agent.name": "support", "metadata": json.dumps({"topic": conversation.topic})}
        for turn in conversation.turns:
            with self._span("invoke_agent", root):
                self._messages.append(_message("user", _text(turn.request)))
                for call in turn.calls:
                    self._use_tool(call)
                self._ask_model(_text(turn.reply))

    def _use_tool(self, call: Call) -> None:
        call_id = f"call_{len(self._messages)}"
        self._ask_model(
            _text(call.plan), {"type": "tool_call", "id": call_id, "name": call.tool, "arguments": call.arguments}
        )
        attributes = {
            "gen_ai.tool.name": call.tool,
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": json.dumps(call.arguments),
            "gen_ai.tool.call.result": call.result,
        }
        with self._span("execute_tool", attributes, seconds=0.2) as span:
            span.set_status(StatusCode.ERROR if call.failed else StatusCode.OK)
        self._messages.append(_message("tool", {"type": "tool_call_response", "id": call_id, "response": call.result}))

    def _ask_model(self, *parts: dict[str, Any]) -> None:
        reply = _message("assistant", *parts)
        prompt, output, tools = json.dumps(self._messages), json.dumps([reply]), json.dumps(TOOLS)
        attributes = {
            "gen_ai.request.model": "gpt-4o-mini",
            "gen_ai.input.messages": prompt,
            "gen_ai.output.messages": output,
            "gen_ai.tool.definitions": tools,
            "gen_ai.usage.input_tokens": len(prompt + tools) // 4,
            "gen_ai.usage.output_tokens": len(output) // 4,
        }
        with self._span("chat", attributes, seconds=0.9):
            self._messages.append(reply)

    @contextmanager
    def _span(self, operation: str, attributes: dict[str, Any], seconds: float = 0.01) -> Iterator[Span]:
        attributes = attributes | {"gen_ai.operation.name": operation, "gen_ai.conversation.id": self._session_id}
        span = self._tracer.start_span(operation, attributes=attributes, start_time=self._now)
        with use_span(span):
            yield span
        self._now += int(seconds * self._pace.lognormvariate(0, 0.4) * 1e9)
        span.end(self._now)


def _message(role: str, *parts: dict[str, Any]) -> dict[str, Any]:
    return {"role": role, "parts": parts}


def _text(content: str) -> dict[str, Any]:
    return {"type": "text", "content": content}
