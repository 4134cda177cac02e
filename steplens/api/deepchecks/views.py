"""Scored interactions in the shapes that the client reads."""

import csv
import io
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Any

from steplens.ingest.assembly import assemble
from steplens.ingest.deepchecks.interactions import EXTRAS, RETRIEVAL_STEP, extras_of, logged_in
from steplens.schemas.jsontext import as_text
from steplens.schemas.logged import LoggedInteraction
from steplens.schemas.results import ScoredInteraction
from steplens.schemas.session import Interaction
from steplens.schemas.times import from_ns
from steplens.storage.deepchecks import VersionData

Row = dict[str, Any]

_SESSIONS_AT_ONCE = 500
_TEXTS = ("input", "output", "full_prompt", "expected_output", "action", "tool_response")
_LISTS = ("history", "information_retrieval")
_FLAGGED_COLUMNS = {
    "return_topics": ("topic",),
    "return_steps": ("steps",),
    "return_annotation_data": ("annotation", "annotation_reason", "estimated_annotation"),
}
_NESTED = ("scores", "score_reasons", "properties", "properties_reasons")


def rows_of(data: VersionData, scored: Sequence[ScoredInteraction]) -> Iterator[Row]:
    """Stored rows lack prompts, history and the ends of long texts, so those come from the raw records."""
    sessions = [list(group) for _, group in groupby(scored, key=lambda each: each.session_id)]
    for start in range(0, len(sessions), _SESSIONS_AT_ONCE):
        batch = [each for group in sessions[start : start + _SESSIONS_AT_ONCE] for each in group]
        records, version = data.records({each.session_id for each in batch}), batch[0].version
        logged = logged_in(records, version)
        own = {session.session_id: session for session in assemble(records) if session.version == version}
        originals = {(key, each.id): each for key, session in own.items() for each in session.interactions}
        for each in batch:
            if (key := (each.session_id, each.id)) in originals:
                yield _row(each, originals[key], logged.get(key), own[each.session_id].start_ns)


def _row(scored: ScoredInteraction, original: Interaction, logged: LoggedInteraction | None, start_ns: int) -> Row:
    extras, texts = extras_of(original.metadata), logged or original
    default_type = "Tool" if scored.type == "tool_use" else "LLM"
    type_name = as_text(extras.get("interaction_type")) or default_type
    counted = [count for count in (scored.input_tokens, scored.output_tokens) if count is not None]
    values = {name.replace("_", " ").title(): score for name, score in scored.scores.items()}
    history = texts.history or None
    return {
        "user_interaction_id": scored.id,
        "session_id": scored.session_id,
        "interaction_type": type_name,
        "interaction_datetime": from_ns(original.start_ns or start_ns),
        "input": original.input or None,
        "output": texts.output or (original.tool_response if type_name.lower() == "tool" else None),
        "full_prompt": original.full_prompt or None,
        "expected_output": extras.get("expected_output"),
        "action": original.action or None,
        "tool_response": original.tool_response,
        "history": [history] if isinstance(history, str) else history,
        "information_retrieval": [step.value for step in original.steps if step.name == RETRIEVAL_STEP] or None,
        "steps": [{step.name: step.value} for step in original.steps if step.name != RETRIEVAL_STEP] or None,
        "topic": extras.get("topic"),
        "is_completed": extras.get("is_completed", True),
        "metadata": {key: value for key, value in (original.metadata or {}).items() if key != EXTRAS} or None,
        "model": scored.model or None,
        "model_provider": extras.get("model_provider"),
        "tokens": extras.get("tokens", sum(counted) if counted else None),
        "input_tokens": scored.input_tokens,
        "output_tokens": scored.output_tokens,
        "annotation": scored.annotation and scored.annotation.verdict,
        "annotation_reason": (scored.annotation and scored.annotation.reason) or None,
        "estimated_annotation": None
        if scored.annotation and scored.annotation.verdict != "unknown"
        else scored.verdict,
        "scores": {name: score.value for name, score in values.items()},
        "score_reasons": {name: score.reason for name, score in values.items() if score.reason},
        "properties": extras.get("properties", {}),
        "properties_reasons": extras.get("properties_reasons", {}),
    }


def as_object(row: Row) -> Row:
    """Client 0.32 reads texts and properties from the top, and newer ones from `interaction_texts` and `properties`."""
    texts = {name: row[name] and {"data": row[name]} for name in _TEXTS}
    texts["prompt"] = texts.pop("full_prompt")
    lists = {name: [{"data": as_text(text)} for text in row[name] or ()] for name in _LISTS}
    verdict = row["estimated_annotation"] or row["annotation"]
    return {
        **row,
        **texts,
        **lists,
        "interaction_texts": {name: [text] for name, text in texts.items() if text} | lists,
        "interaction_type": {"name": row["interaction_type"]},
        "created_at": row["interaction_datetime"],
        "annotation": {"value": verdict, "reason": row["annotation_reason"]},
        "output_properties": row["scores"],
        "custom_properties": row["properties"],
        "properties": row["scores"] | row["properties"],
        "properties_reasons": row["score_reasons"] | row["properties_reasons"],
    }


def as_csv(rows: Iterator[Row], left_out: Collection[str]) -> str:
    """For the client's DataFrame. Texts are exact, since it is pandas that reads them and not a spreadsheet."""
    hidden = {*_NESTED, *(column for flag in left_out for column in _FLAGGED_COLUMNS.get(flag, ()))}
    table = []
    for row in rows:
        cells = {name: value for name, value in row.items() if name not in hidden}
        for flag, values, reasons in (
            ("return_builtin_props", row["scores"], row["score_reasons"]),
            ("return_user_value_properties", row["properties"], row["properties_reasons"]),
        ):
            if flag not in left_out:
                named = values | {f"{name} Reason": reason for name, reason in reasons.items()}
                cells |= {name: value for name, value in named.items() if name not in cells}
        table.append({name: as_text(cell) if isinstance(cell, dict | list) else cell for name, cell in cells.items()})
    text = io.StringIO()
    if table:
        writer = csv.DictWriter(text, list({name: None for cells in table for name in cells}))
        writer.writeheader()
        writer.writerows(table)
    return text.getvalue()
