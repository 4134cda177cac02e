"""The background work that lives as long as the web application does."""

from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager

from fastapi import FastAPI

from steplens.evaluators.judge.settings import JudgeSettings
from steplens.experiments.service import Evaluations
from steplens.pipeline.alerts.watch import AlertSettings, Watch
from steplens.pipeline.erasure.eraser import Eraser
from steplens.pipeline.judging.runner import Runner
from steplens.pipeline.lease import lease_on
from steplens.pipeline.loop import Loop, running
from steplens.pipeline.pool import ProcessPool, Workers
from steplens.pipeline.scheduler import Scheduler
from steplens.settings import Settings
from steplens.storage.keys import Keys
lazy from steplens.pipeline.remote.connection import Connection
lazy from steplens.pipeline.remote.workers import RemoteWorkers

_KEY_RELOAD_SECONDS = 1


@asynccontextmanager
async def background_work(app: FastAPI) -> AsyncIterator[None]:
    state, store, settings = app.state, app.state.store, app.state.settings
    lease = lease_on("scheduler", store.database, settings)
    state.scheduler = Scheduler(store, _workers(settings), lease)
    state.judging = Runner(store, JudgeSettings(), lease_on("judge", store.database, settings))
    state.evaluations = Evaluations(store, state.judging.judge)
    state.eraser = Eraser(store, state.scheduler)
    alerts = Watch(store.database, AlertSettings(), lambda: lease.is_held)
    with ExitStack() as stack:
        state.parsers = stack.enter_context(ThreadPoolExecutor(2, "parser"))
        for work in (state.scheduler, alerts, state.judging, state.evaluations, state.eraser):
            stack.enter_context(running(work))
        if settings.clickhouse_url:
            stack.enter_context(running(_following_other_servers(store.keys)))
        yield


def _following_other_servers(keys: Keys) -> Loop:
    def reload() -> float:
        keys.reload()
        return _KEY_RELOAD_SECONDS

    return Loop("reloading keys", reload, _KEY_RELOAD_SECONDS)


def _workers(settings: Settings) -> Workers:
    if not settings.redis_url:
        return ProcessPool(settings.scoring_processes)
    return RemoteWorkers(Connection(settings))
