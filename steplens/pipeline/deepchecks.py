"""Logs and changes the interactions of one application version. It reads raw records, so it never waits for scores."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from steplens.ingest.deepchecks.interactions import Addition, Change, converted, last_verdict, logged_in
from steplens.ingest.intake import feedback_record, session_record
from steplens.ingest.merging import updated
from steplens.schemas.errors import Conflict, InvalidInput, NotFound
from steplens.schemas.feedback import Feedback
from steplens.schemas.logged import LoggedInteraction, LoggedSession
from steplens.schemas.records import Record
from steplens.schemas.results import ScoredInteraction
from steplens.schemas.scores import Verdict
from steplens.schemas.session import InteractionType
from steplens.storage.deepchecks import Selection, VersionData
from steplens.storage.store import Store

_PATIENCE_SECONDS = 20
_FROM_SPANS = "was not logged as an interaction of its own, so it can be annotated but not updated or deleted"

Located = dict[str, tuple[str, LoggedInteraction]]
"""By interaction id: its session id and its present state."""


class VersionLog:
    def __init__(self, store: Store, project: str, version: str) -> None:
        self.data = VersionData(store, project, version)
        self._store, self._project, self._version = store, project, version

    def add(
        self, additions: Sequence[tuple[str, InteractionType, Addition]], environment: str, skips_known: bool
    ) -> None:
        """A known id is updated, or moved if it names another session. One with no session is a session of its own."""
        known = self._locate({name for name, _, _ in additions})
        added: dict[str, list[LoggedInteraction]] = defaultdict(list)
        moved: dict[str, set[str]] = defaultdict(set)
        feedback = []
        for name, kind, addition in additions:
            if skips_known and name in known:
                continue
            blank = LoggedInteraction(type=kind, id=name)
            last_session, earlier = known.get(name, (None, blank))
            session_id = addition.session_id or last_session or name
            if last_session and last_session != session_id:
                moved[last_session].add(name)
                moved[session_id].discard(name)
                earlier = blank
            interaction = converted(addition, earlier.model_copy(update={"type": kind}))
            added[session_id].append(interaction)
            known[name] = session_id, updated(earlier, interaction)
            if addition.annotation:
                feedback.append(self._feedback(session_id, name, addition.annotation, addition.annotation_reason))
        self.data.remember((session_id, each.id or "") for session_id, own in added.items() for each in own)
        parts = [
            self._part(
                session_id,
                environment=environment,
                interactions=added.get(session_id),
                removed_interactions=sorted(moved[session_id]) or None,
            )
            for session_id in added | {key: [] for key, names in moved.items() if names}
        ]
        self._write(parts + feedback)

    def update(self, name: str, change: Change) -> None:
        records = self.data.records(self.data.sessions_of([name]))
        if not (found := self._located(records, {name})):
            self.scored(name)  # raises if there is none at all
            raise InvalidInput(f"{name!r} {_FROM_SPANS}")
        session_id, earlier = found[name]
        if change.action:
            earlier = earlier.model_copy(update={"type": "tool_use"})
        changes = [self._part(session_id, interactions=[converted(change, earlier)])]
        verdict = change.annotation
        if change.annotation_reason and not verdict:
            verdict = last_verdict(records, self._version, session_id, name)
        if verdict:
            changes.append(self._feedback(session_id, name, verdict, change.annotation_reason))
        self._write(changes)

    def annotate(self, name: str, verdict: Verdict | None, reason: str | None) -> None:
        found = self._locate({name})
        self._write([self._feedback(found[name][0] if found else self.scored(name).session_id, name, verdict, reason)])

    def delete(self, names: Collection[str]) -> None:
        """Ids that do not exist are passed over, so that a request can be sent again."""
        found = self._locate(set(names))
        if others := set(names) - found.keys():
            # An interaction that was deleted a moment ago can still have its row.
            own_sessions = self.data.sessions_of(others)
            for each in self.data.scored(Selection(ids=others)):
                if each.session_id not in own_sessions:
                    raise InvalidInput(f"{each.id!r} {_FROM_SPANS}")
        removed = defaultdict(list)
        for name, (session_id, _) in found.items():
            removed[session_id].append(name)
        # The annotation is withdrawn, or it would return if the id were used again.
        withdrawals = [self._feedback(session_id, name, None, None) for name, (session_id, _) in found.items()]
        self._write([*(self._part(key, removed_interactions=own) for key, own in removed.items()), *withdrawals])

    def label_session(self, session_id: str, metadata: dict[str, object]) -> None:
        if not any(key == session_id for key, _ in logged_in(self.data.records([session_id]), self._version)):
            self.catch_up()
            self._store.listing.session(session_id, self._project, self._version)
        self._write([self._part(session_id, metadata=metadata, interactions=[])])

    def catch_up(self, patience: float = _PATIENCE_SECONDS) -> None:
        """Give scoring a while to take in what was sent so far, so that a client reads what it wrote."""
        now, deadline = time.time_ns(), time.monotonic() + patience
        while self.data.is_behind(now) and time.monotonic() < deadline:
            time.sleep(0.1)

    def scored(self, name: str) -> ScoredInteraction:
        self.catch_up()
        found = self.data.scored(Selection(ids=[name], session_ids=self.data.sessions_of([name]) or None), limit=2)
        if not found:
            raise NotFound(f"version {self._version!r} has no interaction {name!r}")
        if len(found) > 1:
            raise Conflict(f"several sessions of version {self._version!r} have an interaction {name!r}")
        return found[0]

    def _locate(self, names: set[str]) -> Located:
        return self._located(self.data.records(self.data.sessions_of(names)), names)

    def _located(self, records: Iterable[Record], names: set[str]) -> Located:
        return {name: (key, each) for (key, name), each in logged_in(records, self._version).items() if name in names}

    def _part(self, session_id: str, **fields: Any) -> Record:
        return session_record(LoggedSession(session_id=session_id, version=self._version, **fields), self._project)

    def _feedback(self, session_id: str, name: str, verdict: Verdict | None, reason: str | None) -> Record:
        place: dict[str, Any] = {"session_id": session_id, "version": self._version, "interaction_id": name}
        return feedback_record(Feedback(source="user", verdict=verdict, reason=reason or "", **place), self._project)

    def _write(self, records: Sequence[Record]) -> None:
        self._store.writer.submit(records).result()
