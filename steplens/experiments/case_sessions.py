"""A case out of a logged session."""

from typing import Any

from steplens.pipeline.originals import original_session
from steplens.schemas.errors import InvalidInput
from steplens.schemas.evaluations import CaseFromSession, ToolCall
from steplens.schemas.jsontext import parsed
from steplens.schemas.session import Interaction
from steplens.storage.store import Store


def case_in_session(
    store: Store, wanted: CaseFromSession, project: str | None, input_schema: dict[str, Any] | None
) -> dict[str, Any]:
    rollup = store.listing.session(wanted.session_id, project, wanted.version)
    interactions = original_session(store, rollup.project, rollup.session_id, rollup.version).interactions
    turns: dict[int, list[Interaction]] = {}
    for interaction in interactions:
        turns.setdefault(interaction.turn, []).append(interaction)
    failing = (n for n, steps in enumerate(turns.values(), 1) if any(s.id == rollup.first_failure for s in steps))
    number = wanted.turn or next(failing, 1)
    if number > len(turns):
        raise InvalidInput(f"session {rollup.session_id!r} has no turn {number}")
    *earlier, steps = list(turns.values())[:number]
    expected = wanted.expected_output
    if expected is None and rollup.verdict != "bad":
        expected = _as_logged(steps)
    return {
        "inputs": _inputs(earlier, steps, input_schema or {}) if wanted.inputs is None else wanted.inputs,
        "expected_output": expected,
        "name": rollup.session_id if wanted.name is None else wanted.name,
        "metadata": {"session_id": rollup.session_id, "version": rollup.version, "turn": number},
    }


def _inputs(earlier: list[list[Interaction]], steps: list[Interaction], schema: dict[str, Any]) -> Any:
    """In the shape that the agent's schema asks for, as far as that can be told."""
    if not (message := steps[0].input):
        raise InvalidInput("the session does not show what the user asked, so give `inputs`")
    if schema.get("type") == "string":
        return message
    if isinstance(logged := parsed(message), dict):
        return logged
    said = [each for turn in earlier for each in (("user", turn[0].input), ("assistant", _reply(turn)))]
    messages = [{"role": role, "content": text} for role, text in [*said, ("user", message)] if text]
    fields = list(schema.get("required") or schema.get("properties") or ())
    key = fields[0] if len(fields) == 1 else "message"
    if key == "messages":
        return {"messages": messages}
    takes_history = "messages" in schema.get("properties", ()) or schema.get("additionalProperties") is not False
    return {key: message} | ({"messages": messages} if earlier and takes_history else {})


def _as_logged(steps: list[Interaction]) -> Any:
    calls = [
        ToolCall(tool_name=step.tool_name, args=step.arguments, result=parsed(step.tool_response))
        for step in steps
        if step.tool_name and not step.error
    ]
    if not calls:
        return _reply(steps)
    return {"eval_text": _reply(steps), "eval_tool_calls": [call.model_dump(exclude_none=True) for call in calls]}


def _reply(steps: list[Interaction]) -> str | None:
    return next((step.output for step in reversed(steps) if step.type == "generation" and step.output), None)
