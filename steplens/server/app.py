"""The web application."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from steplens.api import (
    comparisons,
    data,
    deepchecks,
    evaluations,
    failures,
    health,
    intake,
    judge,
    operations,
    otlp,
    reading,
    rules,
    transfer,
)
from steplens.api.access import keys
from steplens.api.access.gate import Gate
from steplens.api.access.middleware import KeyCheck
from steplens.api.errors import Problem, handle_errors
from steplens.api.guards import BodyLimits, SameSite
from steplens.server.background import background_work
from steplens.settings import Settings
from steplens.storage.store import Store
from steplens.ui import routes as ui
from steplens.ui import signin
from steplens.ui.rendering import error_page

_API = (otlp, intake, health, operations, reading, rules, failures, transfer, judge, comparisons, keys, data)


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["schemas"] = intake.BODY_COMPONENTS | document["components"]["schemas"]
        return document


def create_app(store: Store, settings: Settings) -> FastAPI:
    app = _App(
        title="steplens",
        version=version("steplens"),
        lifespan=background_work,
        responses={
            "4XX": {"model": Problem, "description": "The request is refused, and `detail` says why."},
            503: {"model": Problem, "description": "Overload or a storage fault. Send it again after `Retry-After`."},
        },
        generate_unique_id_function=lambda route: route.name,
        # The server keeps its own metrics, and looking for telemetry providers would cost every request.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        # FastAPI's viewers load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
    )
    app.state.store, app.state.settings, app.state.gate = store, settings, Gate(store, settings)
    for module in _API:
        app.include_router(module.router)
    # FastAPI builds the routes of nested routers at once if they are included without a prefix, and else on first use.
    app.include_router(evaluations.router, prefix="/v1")
    app.include_router(evaluations.router, prefix="/ai/api/v1", include_in_schema=False)
    app.include_router(deepchecks.router, prefix="/api/v1")
    for router in (signin.router, *ui.ROUTERS):
        app.include_router(router)
    app.router.default = ui.explaining_unknown_pages(app.router.default)
    handle_errors(app)
    app.add_middleware(BodyLimits, settings=settings)
    app.add_middleware(KeyCheck, gate=app.state.gate, error_page=error_page)
    app.add_middleware(SameSite, settings=settings)
    return app
