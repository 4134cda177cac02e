"""First use: the lines to paste, whether a session has arrived, and what its telemetry lacks."""

from fastapi import Request, Response

from steplens.api.context import StoreDep
from steplens.schemas.filters import SessionQuery
from steplens.ui.rendering import page_router, render
from steplens.ui.urls import Links

router = page_router()


@router.get("/setup")
def first_use(request: Request, store: StoreDep) -> Response:
    query = SessionQuery(project=Links(request).project, limit=1)
    # Asked first, so that the count includes it.
    newest = next(iter(store.listing.sessions(query).items), None)
    return render(
        request,
        "setup.html",
        status=store.statistics.status(query.project),
        newest=newest,
        diagnoses=store.statistics.diagnoses(query),
        server=str(request.base_url).rstrip("/"),
    )
