"""Google ADK: its own attributes, and how it shows one agent what the others did."""

from collections.abc import Callable
from functools import partial
from typing import Any

from steplens.ingest.messages import Message, read_parts
from steplens.ingest.telemetry.dialects import genai
from steplens.ingest.telemetry.reading import prompt_of, reply_of, shared_tools, tool_run
from steplens.ingest.telemetry.vocabulary import ModelCall, Reading, Source, ToolRun, Wrapper

_PREFIX = "gcp.vertex.agent."
_HIDDEN = "{}"


def read(source: Source) -> Reading | None:
    attributes = source.attributes
    if _PREFIX + "llm_request" not in attributes and source.span.scope != "gcp.vertex.agent":
        return None
    reading = genai.read(source) or Wrapper()
    if isinstance(reading, ToolRun):
        _add_tool_content(reading, attributes)
    elif isinstance(reading, ModelCall):
        _add_model_content(reading, source)
        reading.prompt.read = partial(_own_message, reading.prompt.read)
    return reading


def _add_tool_content(run: ToolRun, attributes: dict[str, Any]) -> None:
    arguments, result = attributes.get(_PREFIX + "tool_call_args"), attributes.get(_PREFIX + "tool_response")
    # With content capture off, both are an empty object.
    if arguments is not None and not arguments == result == _HIDDEN:
        shown = tool_run(run.name, arguments, result)
        run.arguments, run.result = shown.arguments, shown.result


def _add_model_content(call: ModelCall, source: Source) -> None:
    logged_request = source.attributes.get(_PREFIX + "llm_request", _HIDDEN)
    if logged_request != _HIDDEN:
        call.prompt, request = prompt_of(source, logged_request)
        if isinstance(config := request.get("config"), dict):
            instructions = config.get("system_instruction")
            call.instructions = read_parts(
                instructions.get("parts") if isinstance(instructions, dict) else instructions
            ).text
            call.tools = shared_tools(config.get("tools"))
    response = source.attributes.get(_PREFIX + "llm_response", _HIDDEN)
    if isinstance(response, str) and '"parts"' in response:
        call.reply = reply_of(source, response)


def _own_message(read_one: Callable[[Any], Message], entry: Any) -> Message:
    """Other agents' steps are retold in the user's role, though the user did not say them."""
    message = read_one(entry)
    return Message("assistant") if message.role == "user" and message.text.startswith("For context:") else message
