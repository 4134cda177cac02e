"""One session, a page of steps at a time. Raw records are read only for the parts that a user opens."""

import time

from fastapi import Request, Response
from pydantic import Field

from steplens.api.context import StoreDep
from steplens.api.evaluations.context import EvaluationsDep
from steplens.api.judge import RunnerDep
from steplens.pipeline.changes import record_annotation
from steplens.pipeline.judging.reading import judge_call, judged_interactions, judged_session, standing_of
from steplens.pipeline.judging.rescoring import rescore_session
from steplens.pipeline.originals import expand, original_spans
from steplens.schemas.errors import InvalidInput, NotFound
from steplens.schemas.evaluations import CaseFromSession
from steplens.schemas.feedback import AnnotationRequest
from steplens.schemas.filters import InteractionQuery, SessionQuery
from steplens.schemas.logged import Name, Strict
from steplens.schemas.results import Rollup, ScoredInteraction
from steplens.schemas.scores import Source
from steplens.schemas.session import SessionKey
from steplens.storage.store import Store
from steplens.ui.rendering import Fields, go_to, page_router, render
from steplens.ui.urls import Links, asked
from steplens.ui.waterfall import as_tree, without_pauses

router = page_router("/session")

_STEPS, _STEPS_BEFORE, _SPANS = 30, 5, 200
_LONGEST_WAIT_SECONDS = 5


class _Asked(Strict):
    session_id: Name
    project: Name | None = None
    version: Name | None = None
    source: Source | None = None
    step: int | None = Field(None, ge=1, lt=2**32, description="The step to open at, from 1.")
    start: int | None = Field(None, ge=1, lt=2**32, description="The first step or span on the page, from 1.")
    span: Name | None = None


def _find(request: Request, store: Store) -> tuple[_Asked, Rollup]:
    query = asked(request, _Asked)
    return query, store.listing.session(query.session_id, query.project, query.version)


def _step(store: Store, rollup: Rollup, number: int) -> ScoredInteraction:
    query = InteractionQuery(**SessionKey.of(rollup)._asdict(), from_position=number - 1, limit=1)
    for step in store.listing.interactions(query).items:
        return step
    raise NotFound(f"session {rollup.session_id!r} has no step {number}")


@router.get("")
def session(request: Request, store: StoreDep, runner: RunnerDep) -> Response:
    query, best = _find(request, store)
    key, rollup = SessionKey.of(best), best
    if query.source == "judge":
        rollup = judged_session(runner, key.session_id, key.project, key.version)
    elif query.source:
        rollup = store.listing.session(key.session_id, key.project, key.version, query.source)
    opened = query.step - 1 if query.step else None if query.start else rollup.first_failure_position
    start = query.start - 1 if query.start else opened - _STEPS_BEFORE if opened and opened >= _STEPS else 0
    if max(start, opened or 0) >= max(rollup.interaction_count, 1):
        raise NotFound(f"session {rollup.session_id!r} has no step {max(start, opened or 0) + 1}")
    wanted = InteractionQuery(**key._asdict(), source=query.source, from_position=start, limit=_STEPS)
    page = judged_interactions(runner, wanted) if query.source == "judge" else store.listing.interactions(wanted)
    return render(
        request,
        "session.html",
        query=query,
        rollup=rollup,
        sources=best.sources,
        steps=page.items,
        start=start,
        page_size=_STEPS,
        opened=opened,
        rules=store.rules_of(rollup.project),
        standing=standing_of(runner, best),
    )


@router.get("/prompt")
def full_prompt(request: Request, store: StoreDep) -> Response:
    query, rollup = _find(request, store)
    step = _step(store, rollup, query.step or 1)
    shortened = step.truncated
    expand(store, [step])
    return render(request, "session/prompt.html", rollup=rollup, step=step, shortened=shortened)


@router.get("/judge")
def judges_prompt(request: Request, store: StoreDep) -> Response:
    query, rollup = _find(request, store)
    call = judge_call(store, rollup, _step(store, rollup, query.step).id if query.step else None)
    return render(request, "session/judge.html", rollup=rollup, call=call)


@router.get("/spans")
def waterfall(request: Request, store: StoreDep) -> Response:
    query, rollup = _find(request, store)
    spans, start = original_spans(store, rollup), (query.start or 1) - 1
    offsets, length = without_pauses(spans)
    return render(
        request,
        "session/spans.html",
        rollup=rollup,
        rows=as_tree(spans)[start : start + _SPANS],
        total=len(spans),
        start=start,
        page_size=_SPANS,
        offsets=offsets,
        length=max(length, 1),
    )


@router.get("/span")
def span_details(request: Request, store: StoreDep) -> Response:
    query, rollup = _find(request, store)
    for span in original_spans(store, rollup):
        if f"{span.trace_id}-{span.span_id}" == query.span:
            return render(request, "session/span.html", rollup=rollup, span=span)
    raise NotFound(f"session {rollup.session_id!r} has no span {query.span!r}")


@router.post("/annotate")
def annotate(request: Request, store: StoreDep, fields: Fields) -> Response:
    query, rollup = _find(request, store)
    # Telemetry may still change its version, so the annotation names one only to tell two sessions apart.
    namesakes = store.listing.sessions(
        SessionQuery(project=rollup.project, session_id=rollup.session_id, limit=2)
    ).items
    about = {"session_id": rollup.session_id, "version": rollup.version if len(namesakes) > 1 else None}
    record_annotation(store, AnnotationRequest.model_validate(fields | about), rollup.project)
    _wait_for_change(store, rollup)
    return go_to(request, Links(request).session(rollup, step=query.step))


@router.post("/rescore")
def rescore(request: Request, store: StoreDep, runner: RunnerDep) -> Response:
    _, rollup = _find(request, store)
    rescore_session(runner, rollup)
    _wait_for_change(store, rollup)
    return go_to(request, Links(request).session(rollup))


def _wait_for_change(store: Store, before: Rollup) -> None:
    """So that the next page shows it. Behind a long backlog it is stored all the same, and shows later."""
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while time.monotonic() < deadline:
        if store.listing.session(before.session_id, before.project, before.version).revision != before.revision:
            return
        time.sleep(0.05)


@router.get("/case")
def choose_set(request: Request, store: StoreDep, evaluations: EvaluationsDep) -> Response:
    _, rollup = _find(request, store)
    sets = [each for each in evaluations.sets.all(rollup.project) if not each.kept_in_code]
    return render(request, "session/case.html", rollup=rollup, sets=sets)


@router.post("/case")
def add_to_set(request: Request, store: StoreDep, evaluations: EvaluationsDep, fields: Fields) -> Response:
    _, rollup = _find(request, store)
    if not (set_id := fields.pop("set_id", None)):
        raise InvalidInput("choose an evaluation set")
    wanted = CaseFromSession.model_validate(fields | {"session_id": rollup.session_id, "version": rollup.version})
    evaluations.sets.add_session(set_id, rollup.project, wanted)
    return go_to(request, Links(request).to(f"/evaluations/sets/{set_id}", project=rollup.project))
