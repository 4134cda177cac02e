"""Finds what an export holds, and what of an import is new."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from steplens.ingest.assembly import logged_parts
from steplens.ingest.intake import feedback_record, session_record
from steplens.schemas.feedback import Feedback
from steplens.schemas.filters import SessionQuery
from steplens.schemas.logged import LoggedInteraction, LoggedSession
from steplens.schemas.records import Record
from steplens.schemas.results import Rollup, ScoredInteraction
from steplens.schemas.session import SessionKey
from steplens.schemas.transfer import CopiedRecord, ExportQuery, digest_of
from steplens.storage.links import node_of
from steplens.storage.store import Store
from steplens.storage.transfer import interactions_of, stored_digests

_PAGE = 500
_BATCH_BYTES = 16 * 2**20


@dataclass(slots=True)
class ExportedSession:
    rollup: Rollup
    interactions: list[ScoredInteraction]
    records: list[CopiedRecord]
    """In order of arrival, and enough to derive the session again anywhere."""


def new_records(store: Store, records: Sequence[CopiedRecord]) -> list[CopiedRecord]:
    """Storing an old record again would undo the changes that came after it."""
    stored = stored_digests(store.database, records) if records else set()
    records = [replace(record, payload=store.masker.record(record).payload) for record in records]
    return [
        r for r in records if (r.project, r.origin) not in stored and (r.project, digest_of(r.payload)) not in stored
    ]


def exported_sessions(store: Store, query: ExportQuery) -> Iterator[ExportedSession]:
    for rollups in _pages(store, query):
        for batch in _batches(store, rollups):
            records = {r.revision: r for r in store.records.at({each for _, revisions in batch for each in revisions})}
            interactions = interactions_of(store.database, [rollup for rollup, _ in batch], query.source)
            for rollup, revisions in batch:
                own = _own_records(rollup, [records[each] for each in sorted(revisions) if each in records])
                yield ExportedSession(rollup, interactions[SessionKey.of(rollup)], own)


def _pages(store: Store, query: ExportQuery) -> Iterator[list[Rollup]]:
    wanted, left = SessionQuery(**query.model_dump(exclude={"format", "limit"})), query.limit
    while left != 0:
        page = store.listing.sessions(wanted.model_copy(update={"limit": min(left or _PAGE, _PAGE)}))
        yield page.items
        left, wanted.cursor = left and left - len(page.items), page.next_cursor
        if not page.next_cursor:
            return


def _batches(store: Store, rollups: Sequence[Rollup]) -> Iterator[list[tuple[Rollup, set[int]]]]:
    """Each session with the revisions under its own name and its traces, as many at a time as are light to hold."""
    nodes = [(rollup.project, node_of(rollup.session_id)) for rollup in rollups]
    links = store.links.starting_at(nodes)
    links |= store.links.starting_at({(k.project, k.other) for node in nodes for k in links[node]} - set(nodes))
    batch, size = [], 0
    for rollup, node in zip(rollups, nodes, strict=True):
        neighbours = {(link.project, link.other) for link in links[node]}
        sizes = {link.revision: link.size for each in neighbours for link in links[each]}
        batch.append((rollup, set(sizes)))
        if (size := size + sum(sizes.values())) >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _own_records(rollup: Rollup, records: Sequence[Record]) -> list[CopiedRecord]:
    """Leaves out other versions, and writes into the copies what only their place in this store implied."""
    named = [record for record in records if record.key == rollup.session_id]
    other_versions = logged_parts(named, {rollup.session_id: rollup.version})
    own = dict(other_versions.pop((rollup.session_id, rollup.version), ()))
    if any(part.version for part in own.values()):
        for part in own.values():
            part.version = rollup.version
    if own and not rollup.span_count and not any(map(_has_time, own.values())):
        next(iter(own.values())).started_at = rollup.started_at
    copies = []
    for record in records:
        if record.is_telemetry and rollup.span_count:
            copy = record
        elif record.revision in own:
            copy = session_record(own[record.revision], record.project)
        elif record.kind == "feedback" and record.key == rollup.session_id:
            feedback = Feedback.model_validate_json(record.payload)
            if feedback.version not in (None, rollup.version):
                continue
            feedback.version = rollup.version if other_versions else feedback.version
            copy = feedback_record(feedback, record.project)
        else:
            continue
        origin = digest_of(record.payload)
        copies.append(CopiedRecord(copy.project, copy.kind, copy.key, copy.payload, copy.span_count, origin=origin))
    return copies


def _has_time(part: LoggedSession) -> bool:
    timed: list[LoggedSession | LoggedInteraction] = [part, *(part.interactions or ())]
    return any(each.started_at or each.ended_at for each in timed)
