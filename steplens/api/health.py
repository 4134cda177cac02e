"""Whether the server can store."""

from fastapi import APIRouter

from steplens.api.context import StoreDep

router = APIRouter(tags=["Operations"])


@router.get("/healthz")
def check_health(store: StoreDep) -> dict[str, str]:
    """200 while the server can store, and 503 when ClickHouse is gone, full or read-only."""
    store.records.check_storing()
    return {"status": "ok"}
