"""Whether the server can store."""

from fastapi import APIRouter

from steplens.api.context import StoreDep

router = APIRouter(tags=["Operations"])


@router.get("/healthz")
def check_health(store: StoreDep) -> dict[str, str]:
    """200 once the server can store."""
    store.database.query("SELECT 1")
    return {"status": "ok"}
