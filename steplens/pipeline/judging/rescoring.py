"""Scores stored sessions again, offline and by the judge, or says what that would cost."""

from collections import Counter
from collections.abc import Sequence

from steplens.evaluators.judge.budget import priced
from steplens.evaluators.judge.client import system_prompt
from steplens.pipeline.changes import refresh
from steplens.pipeline.judging.hearing import Hearing
from steplens.pipeline.judging.policy import skipped
from steplens.pipeline.judging.rubrics import rubrics_of
from steplens.pipeline.judging.runner import Runner
from steplens.schemas.errors import NotFound
from steplens.schemas.filters import MAX_PAGE, Filter, SessionQuery
from steplens.schemas.judge import Estimate, EstimateQuery, RescoreQuery, Rescoring
from steplens.schemas.results import Rollup
from steplens.schemas.session import SessionKey
from steplens.storage.judge_work import rollups_among

_BYTES_A_TOKEN = 3.5
_TOKENS_A_RATING = 120


def rescore(runner: Runner, query: RescoreQuery) -> Rescoring:
    """Returns once the work is stored as owed, so it goes on through restarts. A session named by id is forced."""
    wanted, result, cursor = _filter(query), Rescoring(), None
    chosen: list[SessionKey] = []
    while True:
        page = runner.store.listing.sessions(SessionQuery(**dict(wanted), limit=MAX_PAGE, cursor=cursor))
        chosen += _choose(runner, page.items, query, result)
        if not (cursor := page.next_cursor):
            break
    if query.session_id is not None and not result.sessions:
        raise NotFound(f"there is no matching session {query.session_id!r}")
    refresh(runner.store, wanted)
    runner.request(chosen, forced=_is_forced(query))
    return result


def rescore_session(runner: Runner, rollup: Rollup) -> Rescoring:
    return rescore(runner, RescoreQuery(**SessionKey.of(rollup)._asdict()))


def estimate(runner: Runner, query: EstimateQuery) -> Estimate:
    """For one page of the matching sessions. It changes nothing and calls no model."""
    page = runner.store.listing.sessions(SessionQuery(**dict(_filter(query)), limit=query.limit, cursor=query.cursor))
    result = Estimate(next_cursor=page.next_cursor)
    chosen = _choose(runner, page.items, query, result)
    rubrics = {project: rubrics_of(runner.store, project).custom for project in {key.project for key in chosen}}
    for key in chosen:
        for question, answer in Hearing(runner.store, key, rubrics[key.project], runner.settings).questions():
            if answer:
                result.cached_calls += 1
                continue
            size = len(system_prompt(question.instructions, question.form).encode()) + question.excerpt.size
            ratings = 1 if question.position is None else len(question.form.model_fields)
            result.needed += priced(runner.settings, round(size / _BYTES_A_TOKEN), ratings * _TOKENS_A_RATING)
    return result


def _choose(runner: Runner, rollups: Sequence[Rollup], query: RescoreQuery, tally: Rescoring) -> list[SessionKey]:
    """Those that are for the judge. All are counted in the tally."""
    offline = rollups_among(runner.store, rollups, Filter(source="offline"))
    keys = [key for key in map(SessionKey.of, rollups) if key in offline]
    skips = skipped(runner.store, runner.settings, [offline[key] for key in keys], force=_is_forced(query))
    tally.sessions += len(keys)
    tally.for_judge += len(keys) - len(skips)
    tally.skipped = Counter(tally.skipped) + Counter(standing.cause for standing in skips.values())
    return [key for key in keys if key not in skips]


def _is_forced(query: RescoreQuery) -> bool:
    return query.force or query.session_id is not None


def _filter(query: RescoreQuery) -> Filter:
    return Filter(**query.model_dump(include=set(Filter.model_fields)))
