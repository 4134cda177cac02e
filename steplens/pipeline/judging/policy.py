"""Which sessions the judge looks at. It is worked out from offline rollups, so a skipped session costs no storage."""

from collections.abc import Collection

from steplens.evaluators.judge.settings import JudgeSettings
from steplens.schemas.judge import Standing
from steplens.schemas.results import Rollup
from steplens.schemas.scores import DEFAULT_THRESHOLD
from steplens.schemas.session import SessionKey
from steplens.storage.judge_work import rollups_among
from steplens.storage.links import node_of
from steplens.storage.store import Store

_NO_JUDGE = Standing(
    state="not_applicable", cause="no_judge", reason="No judge is configured. Set STEPLENS_JUDGE_MODEL to have one."
)
_EMPTY = Standing(state="not_applicable", cause="empty", reason="The session has no interactions to judge.")
_FILTERED_OUT = Standing(
    state="sampled_out", cause="filtered_out", reason="Filtered out: the session does not match STEPLENS_JUDGE_FILTER."
)
_OF_A_RUN = Standing(
    state="sampled_out",
    cause="filtered_out",
    reason="Filtered out: the session is of an evaluation run, and STEPLENS_JUDGE_EVALUATION_RUNS is not set.",
)


def skipped(
    store: Store, settings: JudgeSettings, offline: Collection[Rollup], *, force: bool = False
) -> dict[SessionKey, Standing]:
    """Those of the sessions that the judge leaves alone, and why."""
    matching = None
    if settings.model and settings.filter and not force:
        matching = rollups_among(store, offline, settings.wanted())
    found = {}
    for rollup in offline:
        key = SessionKey.of(rollup)
        if not settings.model:
            found[key] = _NO_JUDGE
        elif not rollup.interaction_count:
            found[key] = _EMPTY
        elif matching is not None and key not in matching:
            found[key] = _FILTERED_OUT
        elif not force and (standing := _not_chosen(settings, rollup)):
            found[key] = standing
    return found


def _not_chosen(settings: JudgeSettings, rollup: Rollup) -> Standing | None:
    if "evaluation_run" in rollup.metadata and not settings.evaluation_runs:
        return _OF_A_RUN
    # By id alone, so that the versions of a session are sampled together and can be compared.
    if node_of(rollup.session_id) >= settings.sample_rate * 2**64:
        reason = f"Sampled out: STEPLENS_JUDGE_SAMPLE_RATE is {settings.sample_rate:g}."
        return Standing(state="sampled_out", cause="sampled_out", reason=reason)
    score = rollup.score
    if settings.only_uncertain and score is not None and abs(score - DEFAULT_THRESHOLD) >= settings.uncertain_margin:
        reason = f"The offline score of {score:.2f} is certain enough, and STEPLENS_JUDGE_ONLY_UNCERTAIN is set."
        return Standing(state="sampled_out", cause="offline_certain", reason=reason)
    return None
