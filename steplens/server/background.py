"""The background work that lives as long as the web application does."""

from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager

from fastapi import FastAPI

from steplens.pipeline.alerts.watch import AlertSettings, Watch
from steplens.pipeline.lease import lease_on
from steplens.pipeline.pool import ProcessPool, Workers
from steplens.pipeline.scheduler import Scheduler
from steplens.settings import Settings


@asynccontextmanager
async def background_work(app: FastAPI) -> AsyncIterator[None]:
    store, settings = app.state.store, app.state.settings
    lease = lease_on("scheduler", store.database, settings)
    app.state.scheduler = Scheduler(store, _workers(settings), lease)
    with ExitStack() as running:
        for work in (app.state.scheduler, Watch(store.database, AlertSettings(), lambda: lease.is_held)):
            work.start()
            running.callback(work.stop)
        app.state.parsers = running.enter_context(ThreadPoolExecutor(2, "parser"))
        yield


def _workers(settings: Settings) -> Workers:
    if not settings.redis_url:
        return ProcessPool(settings.scoring_processes)
    from steplens.pipeline.remote.connection import Connection
    from steplens.pipeline.remote.workers import RemoteWorkers

    return RemoteWorkers(Connection(settings))
