"""Bad steps, grouped by cause."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from steplens.api.context import StoreDep, scoped
from steplens.schemas.failures import FailureGroup, FailureQuery
from steplens.schemas.results import Page
from steplens.storage.failures import failure_groups

router = APIRouter(prefix="/v1", tags=["Reading"])


@router.get("/failures")
def list_failures(query: Annotated[FailureQuery, Query()], request: Request, store: StoreDep) -> Page[FailureGroup]:
    """The faults of bad steps by fault, tool and argument. The cause that hurt the most sessions comes first."""
    return failure_groups(store.database, scoped(request, query))
