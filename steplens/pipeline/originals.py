"""Reads from a session's raw records what its stored rows leave out: prompts, history, long texts and spans."""

from collections.abc import Sequence

from steplens.ingest.assembly import assemble, telemetry_in
from steplens.ingest.telemetry.tree import whole_spans
from steplens.schemas.errors import NotFound, TooLarge
from steplens.schemas.jsontext import as_text
from steplens.schemas.records import Record
from steplens.schemas.results import Rollup, ScoredInteraction
from steplens.schemas.session import Interaction, Session
from steplens.schemas.spans import Span
from steplens.storage.store import Store

MAX_EXPANDED_CHARACTERS = 200_000_000


def original_session(store: Store, project: str, session_id: str, version: str) -> Session:
    return _session_in(store.records_of(project, session_id), session_id, version)


def original_spans(store: Store, rollup: Rollup) -> list[Span]:
    """The spans as they were scored. Of two that start together, the longer comes first."""
    records = store.records_of(rollup.project, rollup.session_id)
    traces = set(_session_in(records, rollup.session_id, rollup.version).trace_ids)
    spans = whole_spans(*telemetry_in([record for record in records if record.key in traces]))
    return sorted(spans, key=lambda span: (span.start_ns, -span.end_ns))


def expand(store: Store, interactions: Sequence[ScoredInteraction]) -> None:
    """Fill in the full prompt, the history and the whole of each shortened text."""
    size = 0
    for key in {(each.project, each.session_id, each.version) for each in interactions}:
        originals = original_session(store, *key).interactions
        positions = {original.id: position for position, original in enumerate(originals)}
        told = _told(originals)
        for each in interactions:
            if (each.project, each.session_id, each.version) != key or each.id not in positions:
                continue
            original = originals[positions[each.id]]
            for name in each.truncated:
                setattr(each, name, getattr(original, name))
            each.truncated = []
            each.full_prompt = _full_prompt(original)
            each.history = original.history or "\n".join(told[: positions[each.id]])
            if (size := size + len(each.history) + len(each.full_prompt)) > MAX_EXPANDED_CHARACTERS:
                raise TooLarge("the expanded page is too large; lower `limit`")


def _session_in(records: Sequence[Record], session_id: str, version: str) -> Session:
    for session in assemble(records):
        if (session.session_id, session.version) == (session_id, version):
            return session
    raise NotFound(f"there is no session {session_id!r}")


def _full_prompt(interaction: Interaction) -> str:
    unlisted = [tool for tool in interaction.tools if tool.name not in interaction.full_prompt]
    tools = "\n".join(f"- {tool.name}: {tool.description} {as_text(tool.parameters)}".rstrip() for tool in unlisted)
    return f"{interaction.full_prompt}\n\nTools:\n{tools}".lstrip() if tools else interaction.full_prompt


def _told(interactions: Sequence[Interaction]) -> list[str]:
    """Each interaction as later ones saw it."""
    told: list[str] = []
    turn = None
    for each in interactions:
        lines = {"Earlier": each.history if not told else "", "User": each.input if each.turn != turn else ""}
        if each.type == "tool_use":
            lines |= {"Thought": each.output, "Action": each.action, "Tool response": each.tool_response or ""}
        else:
            lines["Assistant"] = each.output
        told.append("\n".join(f"{label}: {text}" for label, text in lines.items() if text))
        turn = each.turn
    return told
