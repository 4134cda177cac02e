"""Deepchecks interactions as logged sessions and feedback."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from steplens.ingest.merging import merge_interactions
from steplens.schemas.feedback import Feedback
from steplens.schemas.jsontext import as_text
from steplens.schemas.logged import LoggedInteraction, LoggedSession, LoggedStep, Name, Text, Time, Tokens
from steplens.schemas.records import Record
from steplens.schemas.scores import Verdict

EXTRAS = "deepchecks"
"""The key, in an interaction's metadata, of the fields for which steplens has no place of its own."""
RETRIEVAL_STEP = "information_retrieval"


class Change(BaseModel):
    """The fields that an update can set. Null leaves a field as it is."""

    input: Text | None = None
    output: Text | None = None
    full_prompt: Text | None = None
    expected_output: Text | None = None
    action: Text | None = None
    tool_response: Text | None = None
    history: list[Text] | None = None
    information_retrieval: list[Text] | None = None
    steps: list[dict[Name, Text]] | None = None
    annotation: Verdict | None = None
    annotation_reason: Text | None = None
    properties: dict[str, Any] | None = Field(None, validation_alias=AliasChoices("custom_props", "custom_properties"))
    properties_reasons: dict[str, Any] | None = Field(
        None, validation_alias=AliasChoices("custom_props_reasons", "custom_properties_reasons")
    )
    is_completed: bool | None = None
    metadata: dict[str, Any] | None = None
    tokens: Tokens | None = None
    input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None
    model: Name | None = None
    model_provider: Name | None = None
    started_at: Time | None = None
    finished_at: Time | None = None


class Addition(Change):
    user_interaction_id: Name | None = None
    session_id: Name | None = None
    interaction_type: Name | None = None
    interaction_type_id: int | None = None
    topic: Text | None = None
    vuln_type: Text | None = None
    vuln_trigger_str: Text | None = None


_SHARED_FIELDS = {"input", "output", "full_prompt", "history", "model", "input_tokens", "output_tokens", "started_at"}
_EXTRA_FIELDS = {"expected_output", "is_completed", "tokens", "model_provider"}
_EXTRA_FIELDS |= {"interaction_type", "topic", "vuln_type", "vuln_trigger_str"}


def extras_of(metadata: dict[str, Any] | None) -> dict[str, Any]:
    extras = (metadata or {}).get(EXTRAS)
    return extras if isinstance(extras, dict) else {}


def converted(change: Change, earlier: LoggedInteraction) -> LoggedInteraction:
    """What to log so that `earlier` changes. Steps and metadata are replaced whole, so they are merged here."""
    steps = [LoggedStep(name=name, value=value) for step in change.steps or () for name, value in step.items()]
    call = {"action": change.action, "tool_response": change.tool_response}
    # Newer clients have no fields for a tool call, and carry it in steps of these names.
    for step in steps[:] if earlier.type == "tool_use" else ():
        if (name := step.name.lower().replace(" ", "_")) in call and call[name] is None:
            call[name] = step.value
            steps.remove(step)
    fields = change.model_dump(include=_SHARED_FIELDS) | call
    metadata = _metadata(change, earlier)
    if as_text(metadata[EXTRAS].get("interaction_type")).lower() == "tool" and not (call["action"] or earlier.action):
        fields["tool_response"] = call["tool_response"] or fields.pop("output")
    return LoggedInteraction(
        type=earlier.type,
        id=earlier.id,
        steps=_steps(steps or None, change.information_retrieval, earlier.steps or []),
        ended_at=change.finished_at,
        metadata=metadata,
        **fields,
    )


def _steps(
    given: list[LoggedStep] | None, retrieved: list[str] | None, earlier: list[LoggedStep]
) -> list[LoggedStep] | None:
    if given is None and retrieved is None:
        return None
    own = given or [step for step in earlier if step.name != RETRIEVAL_STEP]
    if retrieved is None:
        return own + [step for step in earlier if step.name == RETRIEVAL_STEP]
    return own + [LoggedStep(name=RETRIEVAL_STEP, value=text) for text in retrieved]


def _metadata(change: Change, earlier: LoggedInteraction) -> dict[str, Any]:
    extras = extras_of(earlier.metadata) | change.model_dump(include=_EXTRA_FIELDS, exclude_none=True)
    for name in ("properties", "properties_reasons"):
        if given := getattr(change, name):
            extras[name] = extras.get(name, {}) | given
    return (earlier.metadata or {}) | (change.metadata or {}) | {EXTRAS: extras}


def logged_in(records: Iterable[Record], version: str) -> dict[tuple[str, str], LoggedInteraction]:
    """The present state of a version's logged interactions, by session id and their own."""
    parts = defaultdict(list)
    for record in records:
        if record.kind == "session" and (part := LoggedSession.model_validate_json(record.payload)).version == version:
            parts[part.session_id].append(part)
    return {(key, name): item for key, own in parts.items() for name, item in merge_interactions(own).items()}


def last_verdict(records: Iterable[Record], version: str, session_id: str, interaction_id: str) -> Verdict | None:
    verdict = None
    for record in records:
        if (record.kind, record.key) == ("feedback", session_id):
            said = Feedback.model_validate_json(record.payload)
            if (said.source, said.version or version, said.interaction_id) == ("user", version, interaction_id):
                verdict = said.verdict or (verdict if said.scores else None)
    return verdict
