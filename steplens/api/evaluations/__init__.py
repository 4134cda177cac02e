"""Agents, evaluation sets and runs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI

from steplens.api.evaluations import agents, runs, sets
from steplens.experiments.service import Evaluations


@asynccontextmanager
async def _running(app: FastAPI) -> AsyncIterator[None]:
    app.state.evaluations = evaluations = Evaluations(app.state.store, app.state.judge)
    evaluations.start()
    try:
        yield
    finally:
        evaluations.stop()


router = APIRouter(tags=["Evaluations"], lifespan=_running)
for module in (agents, sets, runs):
    router.include_router(module.router, prefix="/v1")
    router.include_router(module.router, prefix="/ai/api/v1", include_in_schema=False)
