"""Works out which records and rows belong to the sessions that go, and what their neighbours keep."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from steplens.ingest.assembly import logged_parts
from steplens.ingest.otlp.decode import decode_spans
from steplens.ingest.otlp.wire import Envelope
from steplens.ingest.telemetry.assembly import assemble_spans
from steplens.ingest.telemetry.tree import nodes_by_session
from steplens.pipeline import grouping
from steplens.pipeline.scheduler import chunks
from steplens.schemas.feedback import Feedback
from steplens.schemas.records import Record
from steplens.storage.erasure import Erasure, Placed, Plan, digest_of
from steplens.storage.links import node_of
from steplens.storage.rows import Placement
from steplens.storage.store import Store

Named = tuple[str, str]
"""A session id and a version."""
Targets = Mapping[str, Collection[str] | None]
"""By session id, the versions that go. None is all of them."""

_LOAD_BYTES = 16 * 2**20


class Planner:
    """It only reads. Records that belong to no session go too, if they are linked to a target and old enough."""

    def __init__(self, store: Store, plan: Plan, targets: Targets, strays_before: int) -> None:
        self.plan = plan
        self.sessions: set[Named] = set()
        self.remainders: list[Record] = []
        """What is left of the records that a neighbour shares. They are stored anew, and the originals go."""
        self._targets = targets
        links = store.links.reachable_from((plan.project, node_of(name)) for name in targets)
        self._placed: dict[int, list[Placed]] = defaultdict(list)
        for each in Erasure(store.database, plan.project).placed({link.node for link in links}):
            self._placed[each.node].append(each)
        owed = store.records.owed(1)
        shared = []
        for group in grouping.connected(links):
            live = {(each.session_id, each.version) for each in self._ever_in(group) if each.is_live}
            going, newest = set(filter(self._goes, live)), max(group.sizes)
            if (owed and newest >= owed.batches[0]) or (going and going != live):
                shared.append(group)
            elif going or (not live and newest < strays_before):
                self._add(group, group.sizes, going, staying=set())
        for groups in chunks(shared, lambda group: sum(group.sizes.values()), _LOAD_BYTES):
            by_revision = {revision: group for group in groups for revision in group.sizes}
            for records in grouping.load(store, groups, ()):
                self._divide(by_revision[records[0].revision], records, strays_before)

    def _goes(self, session: Named) -> bool:
        versions = self._targets.get(session[0], ())
        return versions is None or session[1] in versions

    def _ever_in(self, group: grouping.Group) -> list[Placed]:
        return [each for _, node in group.nodes for each in self._placed.get(node, ())]

    def _add(self, group: grouping.Group, revisions: Iterable[int], going: set[Named], staying: set[Named]) -> None:
        gone = (going | {(each.session_id, each.version) for each in self._ever_in(group)}) - staying
        self.sessions |= going
        self.plan.revisions.update(revisions)
        self.plan.nodes.update(node for _, node in group.nodes)
        self.plan.gone.update(digest_of(*each) for each in gone)
        self.plan.neighbours.update(digest_of(*each) for each in staying)
        self.plan.names.update(map(digest_of, {name for name, _ in gone} - {name for name, _ in staying}))

    def _divide(self, group: grouping.Group, records: Sequence[Record], strays_before: int) -> None:
        """Reads the records as assembly does, to tell whose each part is."""
        spans = [span for record in records if record.kind == "spans" for span in decode_spans(record.payload)]
        versions = {session.session_id: session.version for session in assemble_spans(spans, ())}
        logged = logged_parts(records, versions)
        going = set(filter(self._goes, [*versions.items(), *logged]))
        # A trace that was listed as a session of its own goes, although a pending span has named its session since.
        traces = {each.session_id for each in self._ever_in(group) if each.is_live and self._goes(each[1:3])}
        spans_going, traces_staying = set(), set()
        staying = set(logged) - going
        for name, nodes in nodes_by_session(spans, ()).items():
            for span in (node.span for node in nodes):
                if (name, versions[name]) in going or span.trace_id in traces:
                    spans_going.add((span.trace_id, span.span_id))
                else:
                    traces_staying.add(span.trace_id)
                    staying.add((name, versions[name]))
        going |= set(versions.items()) - staying
        if not (going or spans_going or (not staying and max(group.sizes) < strays_before)):
            return
        revisions = {revision for key in going for revision, _ in logged.get(key, ())}
        names_staying = {name for name, _ in staying}
        for record in records:
            if record.key not in (traces_staying if record.is_telemetry else names_staying):
                revisions.add(record.revision)
            elif record.kind == "feedback":
                if (record.key, Feedback.model_validate_json(record.payload).version) in going:
                    revisions.add(record.revision)
            elif record.is_telemetry and (left := _without(record, spans_going)) is not record:
                revisions.add(record.revision)
                self.remainders += [left] if left else []
        self._add(group, revisions, going, staying)


def plan_for_late_rows(store: Store, project: str, late: Iterable[Placement]) -> Plan:
    """Sessions that have no records left go. The others are derived again, as neighbours are."""
    sessions = {(each.session_id, each.version) for each in late if each.project == project}
    nodes = {node_of(name) for name, _ in sessions}
    linked = {link.node for link in store.links.reachable_from((project, node) for node in nodes)}
    plan = Plan(project=project, began_at=time.time_ns(), nodes=nodes)
    for name, version in sessions:
        (plan.neighbours if node_of(name) in linked else plan.gone).add(digest_of(name, version))
    return plan


def _without(record: Record, spans: Collection[tuple[str, str]]) -> Record | None:
    """The record itself if it holds nothing of these spans, and None if it holds nothing else."""
    kind: Any = Span if record.kind == "spans" else LogRecord
    envelope = Envelope.FromString(record.payload)
    before = after = 0
    for scope in (scope for resource in envelope.resource_spans for scope in resource.scope_spans):
        before += len(scope.spans)
        scope.spans[:] = [
            item for item in scope.spans if (record.key, kind.FromString(item).span_id.hex()) not in spans
        ]
        after += len(scope.spans)
    if after == before:
        return record
    span_count = after if record.kind == "spans" else 0
    return replace(record, payload=envelope.SerializeToString(), span_count=span_count) if after else None
