"""The background work that lives as long as the web application does."""

from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from fastapi import FastAPI

from steplens.pipeline.pool import ProcessPool
from steplens.pipeline.scheduler import Scheduler


@asynccontextmanager
async def background_work(app: FastAPI) -> AsyncIterator[None]:
    scheduler = app.state.scheduler = Scheduler(app.state.store, ProcessPool(app.state.settings.scoring_processes))
    scheduler.start()
    try:
        with ThreadPoolExecutor(2, "parser") as app.state.parsers:
            yield
    finally:
        scheduler.stop()
