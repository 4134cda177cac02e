"""Cases out of files, and out of logged sessions."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from steplens.ingest.files.csv_rows import Cells
from steplens.ingest.files.rows import read_rows
from steplens.pipeline.originals import original_session
from steplens.schemas.errors import InvalidInput
from steplens.schemas.evaluations import CaseFromSession, ToolCall
from steplens.schemas.jsontext import loads, parsed
from steplens.schemas.session import Interaction
from steplens.storage.store import Store

_INPUTS = ("inputs", "input")
_EXPECTED = ("expected_output", "expected")
_PARTS = ("eval_text", "eval_tool_calls")
_COLUMNS = (*_INPUTS, *_EXPECTED, *_PARTS, "message", "name", "metadata", "id")


def cases_in_file(stream: BinaryIO, name: str) -> Iterator[tuple[str, Any]]:
    """Each case of a JSON, JSONL or CSV file, unchecked, with its place."""
    place, columns = None, 0
    for line, row in read_rows(stream, name, _COLUMNS):
        place = f"{name}, line {line}"
        if isinstance(row, Cells):
            columns = max(columns, len(row))
            if len(row) == 1 < columns:
                raise InvalidInput(f"{place}: one cell under {columns} columns; if it is a note, take it out")
            yield place, _from_cells(row, place)
        elif (
            isinstance(row, dict)
            and "inputs" not in row
            and isinstance(held := row.get("cases", row.get("items")), list)
        ):
            yield from ((f"{name}, case {number}", item) for number, item in enumerate(held, 1))
        else:
            yield place, row
    if place is None:
        raise InvalidInput(f"{name} holds no cases")


def _from_cells(row: Cells, place: str) -> dict[str, Any]:
    """With no `inputs` column, the columns that are not the case's own are the fields of its inputs."""
    if row.keys().isdisjoint((*_INPUTS, *_EXPECTED, *_PARTS)) and row.keys() != {"message"}:
        raise InvalidInput(f"{place}: name a column `inputs` or `expected_output`, so that they can be told apart")
    cells = {name: _value(text.strip(), f"{place}, {name}") for name, text in row.items() if text.strip()}
    cells.pop("id", None)
    case = {name: cells.pop(name) for name in (*_INPUTS, *_EXPECTED, "name", "metadata") if name in cells}
    if parts := {name: cells.pop(name) for name in _PARTS if name in cells}:
        if not case.keys().isdisjoint(_EXPECTED):
            raise InvalidInput(f"{place}: fill in either `expected_output` or the `eval_` columns")
        case["expected_output"] = parts | ({"eval_text": row["eval_text"].strip()} if "eval_text" in parts else {})
    if row.keys().isdisjoint(_INPUTS):
        return case | {"inputs": cells or None}
    return {"metadata": cells} | case


def _value(text: str, place: str) -> Any:
    try:
        return loads(text) if text.startswith(('{"', '[{"')) else parsed(text)
    except InvalidInput as error:
        raise InvalidInput(f"{place}: {error}") from None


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
