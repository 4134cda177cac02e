"""Changes to sessions that are already stored. Each is one more raw record, so it survives a crash like any other."""

import time

from steplens.ingest.intake import feedback_record
from steplens.schemas.errors import InvalidInput, NotFound
from steplens.schemas.feedback import AnnotationRequest
from steplens.schemas.filters import Filter, InteractionQuery
from steplens.schemas.records import Record
from steplens.schemas.results import Rollup
from steplens.schemas.scores import ScoringRules
from steplens.storage.documents import Key
from steplens.storage.store import Store

_REFRESH_BATCH = 2000
_CATCH_UP_SECONDS = 30


def record_annotation(store: Store, annotation: AnnotationRequest, project: str | None) -> None:
    if annotation.scores and annotation.interaction_id is None:
        raise InvalidInput("scores: they belong to an interaction, so give `interaction_id`")
    rollup = _annotated_session(store, annotation, project)
    # Telemetry can still change its version, and the annotation has to follow it.
    version = None if rollup.span_count and annotation.version is None else rollup.version
    feedback = annotation.as_feedback().model_copy(update={"version": version})
    store.writer.submit([feedback_record(feedback, rollup.project)]).result()


def _annotated_session(store: Store, annotation: AnnotationRequest, project: str | None) -> Rollup:
    """What was acknowledged a moment ago may not be listed yet, so this waits a little while work is pending."""
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    while True:
        is_last_try = time.monotonic() > deadline or not store.records.pending(project)
        try:
            rollup = store.listing.session(annotation.session_id, project, annotation.version)
            session = rollup.model_dump(include={"project", "session_id", "version"})
            query = InteractionQuery(**session, id=annotation.interaction_id, limit=1)
            if annotation.interaction_id is None or store.listing.interactions(query).items:
                return rollup
            raise NotFound(f"session {rollup.session_id!r} has no interaction {annotation.interaction_id!r}")
        except NotFound:
            if is_last_try:
                raise
            time.sleep(0.1)


def refresh(store: Store, wanted: Filter) -> int:
    """Have the matching sessions assembled and scored offline again. Returns how many there are."""
    sessions = store.listing.session_ids(wanted)
    for start in range(0, len(sessions), _REFRESH_BATCH):
        batch = sessions[start : start + _REFRESH_BATCH]
        store.writer.submit([Record(project, "refresh", session_id, b"") for project, session_id in batch]).result()
    return len(sessions)


def set_rules(store: Store, project: str, rules: ScoringRules) -> None:
    store.rules.put({Key(project): rules})
    refresh(store, Filter(project=project))
