"""The judge's view of sessions. Where it has no scores, the reason is worked out here and not stored."""

import time
from collections.abc import Collection

from steplens.evaluators.judge.questions import FAILURE
from steplens.evaluators.judge.rubrics import BUILT_IN, rubrics_for
from steplens.evaluators.sources import UNSEEN
from steplens.pipeline.judging.policy import skipped
from steplens.pipeline.judging.rubrics import rubrics_of
from steplens.pipeline.judging.runner import Runner
from steplens.schemas.errors import NotFound
from steplens.schemas.filters import Filter, InteractionQuery, SessionQuery
from steplens.schemas.judge import JudgeCall, Standing
from steplens.schemas.results import Page, PropertySummary, Rollup, ScoredInteraction
from steplens.schemas.scores import Score
from steplens.schemas.session import SessionKey
from steplens.storage.judge_calls import Calls
from steplens.storage.judge_work import Work, counterparts, rollups_among
from steplens.storage.store import Store

_JUDGED = Standing(state="scored", cause="judged", reason="The judge has scored the session.")
_QUEUED = Standing(state="waiting", cause="queued", reason="The session is in line for the judge.")
_NOT_ASKED = Standing(
    state="waiting",
    cause="not_asked",
    reason="The judge was not taking sessions like this one when it arrived. `steplens rescore` has it judged.",
)
_BY_SCORES = {"verdict", "property", "min_score", "max_score", "fault", "argument"}
_STORING_NS = 60 * 10**9


def judge_call(store: Store, rollup: Rollup, interaction_id: str | None) -> JudgeCall:
    """The judge's latest prompt and reply for an interaction, or with None for the whole session."""
    if call := Calls(store.database).current(SessionKey.of(rollup), interaction_id):
        return call
    subject = f"interaction {interaction_id!r} of " if interaction_id else ""
    raise NotFound(f"the judge has not been asked about {subject}session {rollup.session_id!r}")


def standing_of(runner: Runner, rollup: Rollup) -> Standing:
    key = SessionKey.of(rollup)
    judged = rollups_among(runner.store, [key], Filter(source="judge")).get(key)
    standing = _standings(runner, [key])[key]
    if judged is None or judged.reason == UNSEEN or standing.cause in ("judge_down", "failed"):
        return standing
    return (
        Standing(state="error", cause="failed", reason=judged.reason) if judged.reason.startswith(FAILURE) else _JUDGED
    )


def judged_sessions(runner: Runner, query: SessionQuery) -> Page[Rollup]:
    """Every matching session, judged or not. A query about scores finds only those that have some."""
    page = runner.store.listing.sessions(query.model_copy(update={"source": _source_to_list(query)}))
    keys = [SessionKey.of(rollup) for rollup in page.items]
    judged = rollups_among(runner.store, keys, Filter(source="judge"))
    standings = _standings(runner, [key for key in keys if key not in judged or judged[key].reason == UNSEEN])
    page.items = [judged.get(key) or _unjudged(rollup) for key, rollup in zip(keys, page.items, strict=True)]
    for key, rollup in zip(keys, page.items, strict=True):
        if key in standings:
            rollup.reason = standings[key].reason
    return page


def judged_session(runner: Runner, session_id: str, project: str | None, version: str | None) -> Rollup:
    key = SessionKey.of(runner.store.listing.session(session_id, project, version))
    return judged_sessions(runner, SessionQuery(**key._asdict(), source="judge")).items[0]


def judged_interactions(runner: Runner, query: InteractionQuery) -> Page[ScoredInteraction]:
    page = runner.store.listing.interactions(query.model_copy(update={"source": _source_to_list(query)}))
    judged = counterparts(runner.store, page.items, "judge") if page.items else {}
    found = [judged.get((SessionKey.of(each), each.position)) for each in page.items]
    page.items = [own or each for own, each in zip(found, page.items, strict=True)]
    unseen = [each for own, each in zip(found, page.items, strict=True) if not own or _is_waiting(own)]
    standings = _standings(runner, {SessionKey.of(each) for each in unseen})
    custom = {project: rubrics_of(runner.store, project).custom for project in {each.project for each in unseen}}
    for each in unseen:
        standing = standings[SessionKey.of(each)]
        score = Score(reason=standing.reason, state=standing.state, source="judge")
        each.score, each.verdict = None, "unknown"
        each.scores = dict.fromkeys(rubrics_for(each.type, custom[each.project]), score)
    return page


def _source_to_list(query: SessionQuery | InteractionQuery) -> str:
    """Every session has offline rows."""
    return "judge" if "score" in query.sort or query.model_dump(include=_BY_SCORES, exclude_none=True) else "offline"


def _is_waiting(interaction: ScoredInteraction) -> bool:
    return any(score.state == "waiting" for score in interaction.scores.values())


def _unjudged(offline: Rollup) -> Rollup:
    totals = {name: summary.total for name, summary in offline.scores.items() if name in BUILT_IN}
    scores = {name: PropertySummary(None, None, 0, total, "judge") for name, total in totals.items()}
    nothing = dict.fromkeys(("score", "first_failure", "first_failure_position"))
    return offline.model_copy(
        update=nothing | {"verdict": "unknown", "source": "judge", "scores": scores, "faults": []}
    )


def _standings(runner: Runner, keys: Collection[SessionKey]) -> dict[SessionKey, Standing]:
    """Why these sessions lack some of the judge's scores."""
    if not keys:
        return {}
    listed_until = runner.listed_until  # read before the list, which is written first
    offline, works = rollups_among(runner.store, keys, Filter(source="offline")), runner.work.of(keys)
    skips = skipped(runner.store, runner.settings, offline.values())
    standings = {}
    for key in keys:
        work = works.get(key)
        if work and work.done and time.time_ns() - work.due_at > _STORING_NS:
            work = None
        if key in skips and not (work and work.forced and runner.judge and skips[key].cause != "empty"):
            standings[key] = skips[key]
        elif listed_until and key in offline and offline[key].revision * 1000 > listed_until and not work:
            standings[key] = _still_open(runner)
        else:
            standings[key] = _standing_in_line(runner, work) if work else _NOT_ASKED
    return standings


def _standing_in_line(runner: Runner, work: Work) -> Standing:
    if work.done:
        return _QUEUED  # its scores are on their way through the pipeline
    if work.attempts:
        return Standing(state="error", cause=work.cause, reason=work.reason)
    return (runner.obstacle or _QUEUED) if work.is_ready(runner.quiet_ns) else _still_open(runner)


def _still_open(runner: Runner) -> Standing:
    reason = f"Still open: the judge waits until nothing has arrived for {runner.settings.quiet_seconds:g} seconds."
    return Standing(state="waiting", cause="still_open", reason=reason)
