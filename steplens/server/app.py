"""The web application, and the background work that lives as long as it does."""

from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from steplens.api import (
    comparisons,
    deepchecks,
    evaluations,
    failures,
    health,
    intake,
    judge,
    otlp,
    reading,
    rules,
    transfer,
)
from steplens.api.errors import Problem, handle_errors
from steplens.api.guards import BodyLimits, SameSite
from steplens.pipeline.pool import ProcessPool
from steplens.pipeline.scheduler import Scheduler
from steplens.settings import Settings
from steplens.storage.store import Store
from steplens.ui import routes as ui

_ROUTES = (otlp, intake, health, reading, rules, failures, transfer, judge, evaluations, comparisons, deepchecks, ui)


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["schemas"] = intake.BODY_COMPONENTS | document["components"]["schemas"]
        return document


def create_app(store: Store, settings: Settings) -> FastAPI:
    app = _App(
        title="steplens",
        version=version("steplens"),
        lifespan=_background_work,
        responses={
            "4XX": {"model": Problem, "description": "The request is refused, and `detail` says why."},
            503: {"model": Problem, "description": "Overload or a storage fault. Send it again after `Retry-After`."},
        },
        generate_unique_id_function=lambda route: route.name,
        # FastAPI's viewers load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
    )
    app.state.store, app.state.settings = store, settings
    for module in _ROUTES:
        app.include_router(module.router)
    handle_errors(app)
    app.add_middleware(BodyLimits, settings=settings)
    app.add_middleware(SameSite, settings=settings)
    return app


@asynccontextmanager
async def _background_work(app: FastAPI) -> AsyncIterator[None]:
    scheduler = Scheduler(app.state.store, ProcessPool(app.state.settings.scoring_processes))
    scheduler.start()
    try:
        with ThreadPoolExecutor(2, "parser") as app.state.parsers:
            yield
    finally:
        scheduler.stop()
