"""Scores labelled conversations from a file, with the offline evaluators and no server."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from steplens.calibration.examples import Example, Label, message_examples, session_examples
from steplens.evaluators.registry import evaluator_versions
from steplens.evaluators.report import evaluate
from steplens.ingest.files.rows import read_rows
from steplens.ingest.logged import assemble_logged
from steplens.ingest.messages import read_message
from steplens.schemas.errors import InvalidInput, describe_problems
from steplens.schemas.logged import LoggedSession, Name, Strict
from steplens.schemas.results import ScoredInteraction
from steplens.schemas.scores import ScoringRules


class Labels(Strict):
    """1 is good and 0 is bad."""

    session: bool | None = None
    messages: dict[int, bool | None] | None = None
    property: str | None = None
    categories: Any = None


class LabelledRecord(BaseModel):
    id: Name | None = None
    task: Name | None = None
    pair: Name | None = None
    domain: Name | None = None
    tools: list[dict[str, Any]] | None = None
    messages: list[dict[str, Any]] = Field(min_length=1)
    labels: Labels


def file_examples(path: Path, rules: ScoringRules) -> Iterator[Example]:
    try:
        with path.open("rb") as stream:
            for number, (line, row) in enumerate(read_rows(stream, str(path), LabelledRecord.model_fields), 1):
                try:
                    yield from _examples(LabelledRecord.model_validate(row), str(path), f"#{number}", rules)
                except (ValidationError, InvalidInput) as error:
                    problem = describe_problems(error.errors()) if isinstance(error, ValidationError) else error
                    raise InvalidInput(f"{path}, line {line}: {problem}") from None
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror or error}") from None


def _examples(record: LabelledRecord, dataset: str, default_id: str, rules: ScoringRules) -> Iterator[Example]:
    name, session_id = record.labels.property, record.id or default_id
    if name and name not in evaluator_versions():
        raise InvalidInput(f"labels.property: {name!r} is not one of {', '.join(evaluator_versions())}")

    def label(good: bool) -> Label:
        task = record.task or record.pair or session_id
        domain = record.domain or ""
        return Label(dataset=dataset, domain=domain, task=task, pair=record.pair, session_id=session_id, good=good)

    logged = LoggedSession(session_id=session_id, messages=record.messages, tools=record.tools)
    view = evaluate(assemble_logged([logged]), (), rules)[0]
    if record.labels.session is not None:
        yield from session_examples(label(record.labels.session), view.rollup, "offline", rules, name)
    by_message: dict[int | None, list[ScoredInteraction]] = defaultdict(list)
    for step in view.interactions:
        by_message[step.message_index].append(step)
    for index, good in (record.labels.messages or {}).items():
        if not 0 <= index < len(record.messages) or read_message(record.messages[index]).role != "assistant":
            raise InvalidInput(f"labels.messages: {index} is not the zero-based index of an assistant message")
        if good is not None:
            yield from message_examples(label(good), by_message[index], "offline", rules, name)
