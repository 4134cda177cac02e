"""Reads the fields of sessions and interactions under the names and spellings that files give them."""

from collections.abc import Callable, Collection, Mapping
from functools import lru_cache, partial
from typing import Any

from steplens.ingest.deepchecks.types import BUILT_IN_TYPES, type_of
from steplens.ingest.files.csv_rows import letters_of
from steplens.ingest.files.spelling import DateOrder, is_missing, moment, structure, truth, whole_number
from steplens.ingest.logged import unless_placeholder
from steplens.schemas.errors import InvalidInput
from steplens.schemas.jsontext import as_text
from steplens.schemas.logged import LoggedInteraction, LoggedSession

Fields = dict[str, Any]

CONTENT_FIELDS = ("input", "output", "action", "tool_response")
MESSAGE_FIELDS = ("role", "content", "tool_calls", "tool_call_id", "name")
SESSION_FIELDS = frozenset(LoggedSession.model_fields)
_OWNER_COLUMNS = {
    **{name: name for name in ("session_id", "project", "version", "environment", "tools")},
    **{f"session_{name}": name for name in ("metadata", "annotation", "annotation_reason")},
}
_ALIASES = {
    "session_id": ("conversation_id", "thread_id"),
    "version": ("version_name",),
    "id": ("user_interaction_id", "interaction_id"),
    "type": ("interaction_type",),
    "arguments": ("tool_arguments",),
    "annotation": ("user_annotation",),
    "started_at": ("start_time", "timestamp"),
    "ended_at": ("end_time", "finished_at"),
    "input_tokens": ("input_token", "input_token_count", "prompt_tokens"),
    "output_tokens": ("output_token", "output_token_count", "completion_tokens"),
    "steps": ("additional_steps",),
}
_OWN_NAMES = (
    *("session_id", "type", *CONTENT_FIELDS, "full_prompt", "history"),
    *(*LoggedInteraction.model_fields, *LoggedSession.model_fields, *MESSAGE_FIELDS),
    *("tool_name", "arguments", "information_retrieval", "annotation_reason"),
    *_OWNER_COLUMNS,
)
_NAMES = {name: name for name in _OWN_NAMES} | {alias: name for name, each in _ALIASES.items() for alias in each}
_BY_LETTERS = {letters_of(spelling): name for spelling, name in _NAMES.items()}
COLUMNS = tuple(_NAMES)

_NAME_FIELDS = frozenset({"session_id", "project", "version", "environment", "id", "model", "agent"})
_INTERACTION_SIGNS = frozenset({*CONTENT_FIELDS, "tool_name", "full_prompt"})
_TYPES = {"toolcall": "tool_use"} | {letters_of(name): type_of(name) for name in BUILT_IN_TYPES}
_INTERACTION_FIELDS = frozenset(LoggedInteraction.model_fields)


def with_own_names(row: Mapping[str, Any]) -> Fields:
    """Leaves out what is empty. A second spelling of one field stays under its own name."""
    fields: Fields = {}
    for key, value in row.items():
        if value is not None and value != "" and value == value:
            name = own_name(key)
            fields[name if name == key or (name not in fields and row.get(name) in (None, "")) else key] = value
    return fields


@lru_cache(4096)
def own_name(key: str) -> str:
    return _BY_LETTERS.get(letters_of(key), key)


def is_interaction(fields: Fields) -> bool:
    return not _INTERACTION_SIGNS.isdisjoint(fields)


def take_owner(fields: Fields) -> Fields:
    """Take out of an interaction's or message's row what it says about its session."""
    owner = {name: fields.pop(column) for column, name in _OWNER_COLUMNS.items() if column in fields}
    if is_missing(owner.get("session_id")):
        owner.pop("session_id", None)
    return owner


class FieldReader:
    def __init__(self, date_order: DateOrder | None) -> None:
        self.unknown: dict[str, None] = {}
        """The first names that were kept as metadata."""
        time = partial(moment, order=date_order)
        self._readers: dict[str, Callable[[Any], Any]] = {
            **dict.fromkeys(("started_at", "ended_at"), time),
            **dict.fromkeys(("input_tokens", "output_tokens"), whole_number),
            **dict.fromkeys(("metadata", "scores", "tools"), structure),
            "annotation": _annotation,
            "steps": _steps,
            "error": truth,
        }

    def session(self, fields: Fields) -> Fields:
        return self._read(fields, SESSION_FIELDS)

    def interaction(self, fields: Fields) -> Fields:
        if "tool_name" in fields and "action" not in fields:
            fields["action"] = {"name": fields.pop("tool_name"), "arguments": structure(fields.pop("arguments", {}))}
        elif isinstance(action := fields.get("action"), dict | list) and not _is_named_call(action):
            fields["action"] = as_text(action)
        if "history" in fields and isinstance(history := structure(fields["history"]), list):
            fields["history"] = history
        if "error" in fields and isinstance(error := truth(fields["error"]), str | dict) and not is_missing(error):
            fields["error"] = True
            if "tool_response" in fields:
                fields["error_message"] = error
            fields.setdefault("tool_response", error)
        retrieved = fields.pop("information_retrieval", None)
        given_type = fields.get("type")
        fields["type"] = _type(given_type, fields)
        if given_type and fields["type"] == "generation" and letters_of(as_text(given_type)) != "generation":
            fields["interaction_type"] = given_type
        fields = self._read(fields, _INTERACTION_FIELDS)
        if retrieved:
            step = {"name": "information_retrieval", "value": structure(retrieved)}
            fields["steps"] = [*fields.get("steps", ()), step]
        return fields

    def _read(self, fields: Fields, known: Collection[str]) -> Fields:
        read: Fields = {}
        others: Fields = {}
        for name, value in fields.items():
            if name not in known:
                others[name] = value
            elif name in _NAME_FIELDS and isinstance(value, str):
                if value := value.strip():
                    read[name] = value
            elif name not in self._readers:
                read[name] = value
            elif not is_missing(value):
                try:
                    read[name] = self._readers[name](value)
                except InvalidInput as error:
                    raise InvalidInput(f"{name}: {error}") from None
        if isinstance(read.get("annotation"), dict) and "annotation_reason" in others:
            read["annotation"]["reason"] = as_text(others.pop("annotation_reason"))
        if not isinstance(read.get("metadata", {}), dict):
            others["metadata"] = read.pop("metadata")
        if others:
            read["metadata"] = others | read.get("metadata", {})
            if len(self.unknown) < 20:
                self.unknown |= dict.fromkeys(others)
        return read


def _is_named_call(action: Any) -> bool:
    return isinstance(action, dict) and "name" in action and action.keys() <= {"name", "arguments"}


def _type(given: Any, fields: Fields) -> str:
    if is_missing(given):
        return "tool_use" if unless_placeholder(as_text(fields.get("action")).strip(" .")) else "generation"
    if known := _TYPES.get(letters_of(as_text(given))):
        return known
    raise InvalidInput(f"type: expected Tool Use or Generation, not {as_text(given)[:80]!r}")


def _annotation(value: Any) -> Any:
    return {"verdict": value.strip().lower()} if isinstance(value, str) else value


def _steps(value: Any) -> list[Any]:
    """Steps come as `{name, value}` objects, as objects from name to value, or as plain text."""
    value, steps = structure(value), []
    for step in value if isinstance(value, list) else [value]:
        if not isinstance(step, dict):
            steps.append({"name": "step", "value": step})
        elif "name" in step and step.keys() <= {"name", "value"}:
            steps.append(step)
        else:
            steps += [{"name": name, "value": each} for name, each in step.items()]
    return steps
