"""Brings an agent's spans to the project of the run that called it, whatever project its exporter names."""

from collections.abc import Iterable

from pydantic import BaseModel

from steplens.schemas.evaluations import TRACE_PREFIX, Run, trace_prefix
from steplens.schemas.records import Record
from steplens.storage.documents import Documents, Key
from steplens.storage.store import Store


class _Claim(BaseModel):
    """Its key says it all: the run's project, and how its trace ids begin."""


def claim_traces(store: Store, run: Run) -> None:
    _claims(store).put({Key(run.project, trace_prefix(run.id)): _Claim()})


def of_runs(records: Iterable[Record]) -> list[Record]:
    return [record for record in records if record.key.startswith(TRACE_PREFIX)]


def move_to_their_runs(store: Store, records: Iterable[Record]) -> None:
    """Not for a request whose API key pins it to a project."""
    projects: dict[str, str | None] = {}
    for record in records:
        if (prefix := trace_prefix(record.key.removeprefix(TRACE_PREFIX))) not in projects:
            projects[prefix] = next((key.project for key in _claims(store).find(parent="", id=prefix)), None)
        record.project = projects[prefix] or record.project


def _claims(store: Store) -> Documents[_Claim]:
    return Documents(store.database, "evaluation_traces", _Claim)
