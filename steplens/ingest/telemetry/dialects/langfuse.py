"""The Langfuse SDK's observations."""

from typing import Any

from steplens.ingest.messages import first_of, read_parts
from steplens.ingest.telemetry.reading import (
    count,
    prompt_of,
    reply_of,
    reported_usage,
    shared_tools,
    tool_run,
    usage_of,
)
from steplens.ingest.telemetry.vocabulary import ModelCall, Reading, Source, Wrapper
from steplens.schemas.jsontext import as_text, parsed
from steplens.schemas.session import Usage

_PREFIX = "langfuse.observation."


def read(source: Source) -> Reading | None:
    attributes, span = source.attributes, source.span
    kind = attributes.get("langfuse.observation.type")
    given, returned = attributes.get(_PREFIX + "input"), attributes.get(_PREFIX + "output")
    # The SDK may only annotate a span whose content another instrumentation wrote.
    if kind is None or (given is None and "gen_ai.operation.name" in attributes):
        return None
    model = as_text(attributes.get(_PREFIX + "model.name"))
    usage = _usage(model, parsed(attributes.get(_PREFIX + "usage_details")))
    if kind == "generation":
        prompt, request = prompt_of(source, given)
        call = ModelCall(
            prompt, reply_of(source, returned), usage, shared_tools(first_of(request, ("tools", "functions"))), model
        )
        call.instructions = read_parts(first_of(request, ("instructions", "system"))).text
        return call
    if kind in ("embedding", "evaluator", "guardrail", "event"):
        return Wrapper(usage=usage)
    if kind not in ("tool", "retriever"):
        return Wrapper(kind == "agent", span.name if kind == "agent" else "", given, returned, usage)
    run = tool_run(span.name, given, returned)
    run.failed |= attributes.get(_PREFIX + "level") == "ERROR"
    if run.failed and run.result is None and given is not None:
        run.result = as_text(attributes.get(_PREFIX + "status_message")) or None
    return run


def _usage(model: str, details: Any) -> Usage | None:
    if not isinstance(details, dict) or "input" not in details:
        return reported_usage(model, details)
    # In Langfuse's own form every kind of token is counted apart.
    cached = first_of(details, ("input_cached_tokens", "input_cache_read", "cache_read_input_tokens"))
    reasoning = first_of(details, ("output_reasoning_tokens", "output_reasoning"))
    output = count(details.get("output")) + count(reasoning)
    return usage_of(model, count(details["input"]) + count(cached), output, cached)
