"""The list of sessions."""

from urllib.parse import urlencode

from fastapi import Request, Response

from steplens.api.context import StoreDep
from steplens.schemas.filters import SessionQuery
from steplens.storage.facets import facets
from steplens.ui.rendering import page_router, render
from steplens.ui.urls import asked

router = page_router()


@router.get("/sessions")
def sessions(request: Request, store: StoreDep) -> Response:
    query = asked(request, SessionQuery, limit=50)
    exported = query.model_dump(mode="json", exclude={"limit", "cursor"}, exclude_defaults=True)
    return render(
        request,
        "sessions.html",
        query=query,
        facets=facets(store.database, query.project),
        page=store.listing.sessions(query),
        export_query=urlencode(exported, doseq=True),
    )
