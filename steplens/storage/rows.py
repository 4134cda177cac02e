"""Turns a scored session into table rows, and rows back. It needs no connection, so scoring processes can run it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from steplens.schemas.jsontext import as_text
from steplens.schemas.media import without_inline_files
from steplens.schemas.results import Rollup, ScoredInteraction, SessionView
from steplens.schemas.session import Step

PREVIEW_CHARACTERS = 16_000
_TEXTS = ("input", "output", "action", "tool_response")
_OWN_COLUMNS = {"project", "session_id", "version", "position", "id", "type", "verdict", "score", "arguments", *_TEXTS}
INTERACTION_COLUMNS = "project, session_id, version, position, id, type, verdict, score, texts, details"


class Placement(NamedTuple):
    """The key of one view of a session, and how many interactions lie under it."""

    project: str
    session_id: str
    version: str
    recency: int
    view: str
    size: int

    def key(self) -> dict[str, Any]:
        return dict(zip(self._fields[:-1], self, strict=False))


@dataclass(slots=True)
class Rows:
    """JSON rows for the derived tables."""

    derived_at: int
    placements: list[Placement] = field(default_factory=list)
    sessions: bytearray = field(default_factory=bytearray)
    interactions: bytearray = field(default_factory=bytearray)

    def add(self, views: Sequence[SessionView], start_ns: int, revision: int) -> None:
        sessions, interactions, placements = [], [], []
        for view in views:
            rollup = view.rollup
            rollup.revision = revision // 1000
            place = Placement(
                rollup.project, rollup.session_id, rollup.version, -start_ns, view.view, len(view.interactions)
            )
            shared = place.key()
            shared.update(derived_at=self.derived_at, shown=view is views[-1], environment=rollup.environment)
            placements.append(place)
            sessions.append(_line(shared | _session_columns(rollup, revision)))
            interactions += [_line(shared | _interaction_columns(each, rollup)) for each in view.interactions]
        self.placements += placements
        self.sessions += b"".join(sessions)
        self.interactions += b"".join(interactions)


def _line(row: dict[str, Any]) -> bytes:
    return to_json(row, inf_nan_mode="null") + b"\n"


def _session_columns(rollup: Rollup, revision: int) -> dict[str, Any]:
    return {
        "revision": revision,
        "metadata": {key: as_text(value) for key, value in rollup.metadata.items()},
        "verdict": rollup.verdict,
        "score": rollup.score,
        "means": {name: summary.mean for name, summary in rollup.scores.items() if summary.scored},
        "scored": {name: summary.scored for name, summary in rollup.scores.items()},
        "totals": {name: summary.total for name, summary in rollup.scores.items()},
        "tools": rollup.tools_used,
        "faults": rollup.faults,
        "diagnoses": sorted({diagnosis.code for diagnosis in rollup.diagnoses}),
        "interaction_count": rollup.interaction_count,
        "span_count": rollup.span_count,
        "input_tokens": min(max(rollup.input_tokens, 0), 2**48),
        "output_tokens": min(max(rollup.output_tokens, 0), 2**48),
        "cost": rollup.cost,
        "duration_ms": rollup.duration_ms or None,
        "document": rollup.model_dump_json(),
    }


def _interaction_columns(interaction: ScoredInteraction, rollup: Rollup) -> dict[str, Any]:
    interaction = _shortened(interaction)
    start, end = interaction.started_at, interaction.ended_at
    texts = [interaction.input, interaction.output, interaction.action or "", interaction.tool_response or ""]
    details = interaction.model_dump_json(exclude=_OWN_COLUMNS, exclude_defaults=True)
    return {
        "position": interaction.position,
        "id": interaction.id,
        "type": interaction.type,
        "tool_name": interaction.tool_name or "",
        "error": interaction.error,
        "offset_ms": (start - rollup.started_at).total_seconds() * 1000 if start else 0,
        "duration_ms": (end - start).total_seconds() * 1000 if start and end else None,
        "verdict": interaction.verdict,
        "score": interaction.score,
        "values": {name: score.value for name, score in interaction.scores.items()},
        "faults": [(name, s.fault, s.argument or "") for name, s in interaction.scores.items() if s.fault],
        # After the four texts come the arguments as JSON, and whether there was any response, even an empty one.
        "texts": [*texts, to_json(interaction.arguments).decode(), "1" * (interaction.tool_response is not None)],
        "details": details,
    }


def _shortened(interaction: ScoredInteraction) -> ScoredInteraction:
    """Lists stay small whatever was logged. The raw records keep everything."""
    changes: dict[str, Any] = {
        name: _preview(text) for name in _TEXTS if len(text := getattr(interaction, name) or "") > PREVIEW_CHARACTERS
    }
    if "action" in changes:
        changes["arguments"] = _preview_values(interaction.arguments)
    if any(len(step.value) > PREVIEW_CHARACTERS for step in interaction.steps):
        changes["steps"] = [Step(step.name, _preview(step.value)) for step in interaction.steps]
    return interaction.model_copy(update={**changes, "truncated": list(changes)}) if changes else interaction


def _preview(text: str) -> str:
    text = without_inline_files(text)
    left_out = len(text) - PREVIEW_CHARACTERS
    return f"{text[:PREVIEW_CHARACTERS]}… [{left_out:,} more characters]" if left_out > 0 else text


def _preview_values(arguments: Any) -> Any:
    def shortened(value: Any) -> Any:
        text = as_text(value)
        return _preview(text) if len(text) > PREVIEW_CHARACTERS else value

    if isinstance(arguments, dict) and len(arguments) <= 100:
        return {name: shortened(value) for name, value in arguments.items()}
    return shortened(arguments)


def read_interaction(row: Sequence[Any]) -> ScoredInteraction:
    """Read the columns of INTERACTION_COLUMNS."""
    *plain, (request, output, action, response, arguments, has_response), details = row
    fields = from_json(details) | dict(zip(INTERACTION_COLUMNS.split(", "), plain, strict=False))
    return ScoredInteraction(
        **fields,
        input=request,
        output=output,
        action=action or None,
        tool_response=response if has_response else None,
        arguments=from_json(arguments),
    )
