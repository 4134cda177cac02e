"""Waiting for scores, and reading interactions and spans back."""

from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from steplens.api.deepchecks.bodies import body
from steplens.api.deepchecks.catalog import VERSION, Catalog, CatalogDep, Entry, VersionDep, type_with_id
from steplens.api.deepchecks.views import as_csv, as_object, rows_of
from steplens.ingest.deepchecks.spans import as_console_json
from steplens.pipeline.originals import original_spans
from steplens.schemas.errors import NotFound
from steplens.schemas.filters import MAX_PAGE
from steplens.schemas.jsontext import as_text
from steplens.schemas.logged import Name, Time
from steplens.schemas.results import ScoredInteraction
from steplens.schemas.times import to_ns
from steplens.storage.deepchecks import Selection

router = APIRouter(prefix=VERSION)

_POLL_PATIENCE_SECONDS = 3


class Wanted(BaseModel):
    environment: Name | None = None
    start_time_epoch: Time | None = None
    end_time_epoch: Time | None = None
    user_interaction_ids: list[Name] | None = None
    session_ids: list[Name] | None = None
    interaction_type: Name | None = None
    interaction_type_id: int | None = None


class Paging(BaseModel):
    limit: int = Field(20, ge=1, le=MAX_PAGE)
    offset: int = Field(0, ge=0, lt=2**40)


class WantedPage(BaseModel):
    filter_schema: Wanted = Wanted()
    pagination_schema: Paging = Paging()


class Awaited(BaseModel):
    events_to_check: list[Name]
    user_interaction_ids: list[Name]


WantedBody = Annotated[Wanted, body(Wanted)]


@router.post("/interactions/complete-status")
def get_completion(version: VersionDep, awaited: Annotated[Awaited, body(Awaited)], catalog: CatalogDep) -> Any:
    """One pass computes all offline scores and the verdict, so every event completes at once."""
    log, names = catalog.log_of(version), set(awaited.user_interaction_ids)
    log.catch_up(_POLL_PATIENCE_SECONDS)
    behind = log.data.unscored(log.data.sessions_of(names))
    done = {each.id for each in log.data.scored(Selection(ids=names)) if each.session_id not in behind}
    progress = {"all_completed": done == names, "number_of_completed": len(done)}
    return dict.fromkeys(awaited.events_to_check, progress)


@router.get("/interactions/{name:path}")
def get_interaction(version: VersionDep, name: Name, catalog: CatalogDep) -> Response:
    log = catalog.log_of(version)
    for row in rows_of(log.data, [log.scored(name)]):
        return _json(as_object(row))
    raise NotFound(f"the interaction {name!r} has been deleted")


@router.post("/get-interactions-by-filter")
def get_page(
    version: VersionDep,
    page: Annotated[WantedPage, body(WantedPage)],
    catalog: CatalogDep,
    include_incomplete: bool = False,
) -> Response:
    log, paging = catalog.log_of(version), page.pagination_schema
    if not paging.offset:
        log.catch_up()
    selection = _selection(catalog, version, page.filter_schema, include_incomplete)
    return _json([as_object(row) for row in rows_of(log.data, log.data.scored(selection, paging.limit, paging.offset))])


@router.post("/interactions-download-all-by-filter")
def download(
    version: VersionDep,
    wanted: WantedBody,
    catalog: CatalogDep,
    request: Request,
    include_incomplete: bool = False,
    return_session_related: bool = False,
) -> Response:
    data, found = catalog.log_of(version).data, _all(catalog, version, wanted, include_incomplete)
    if return_session_related:
        related = {each.session_id for each in found}
        found = data.scored(Selection(session_ids=related, includes_incomplete=include_incomplete))
    left_out = [flag for flag, value in request.query_params.items() if value.lower() == "false"]
    return Response(as_csv(rows_of(data, found), left_out), media_type="text/csv")


@router.post("/get-raw-spans-by-filter")
def get_spans(
    version: VersionDep,
    wanted: WantedBody,
    catalog: CatalogDep,
    include_incomplete: bool = False,
    return_session_related: bool = True,
) -> Response:
    found = [each for each in _all(catalog, version, wanted, include_incomplete) if each.span_id]
    own = {each.span_id for each in found}
    spans = [
        span
        for session_id in dict.fromkeys(each.session_id for each in found)
        for span in original_spans(
            catalog.store, catalog.store.listing.session(session_id, version.project, version.name)
        )
    ]
    return _json([as_console_json(span) for span in spans if return_session_related or span.span_id in own])


def _all(catalog: Catalog, version: Entry, wanted: Wanted, includes_incomplete: bool) -> list[ScoredInteraction]:
    log = catalog.log_of(version)
    log.catch_up()
    return log.data.scored(_selection(catalog, version, wanted, includes_incomplete))


def _selection(catalog: Catalog, version: Entry, wanted: Wanted, includes_incomplete: bool) -> Selection:
    type_name = wanted.interaction_type
    if wanted.interaction_type_id is not None:
        type_name = type_with_id(catalog.types(version.project), wanted.interaction_type_id).name
    return Selection(
        ids=wanted.user_interaction_ids or None,
        session_ids=wanted.session_ids or None,
        environment=wanted.environment,
        type_name=type_name,
        since_ns=to_ns(wanted.start_time_epoch) if wanted.start_time_epoch else None,
        until_ns=to_ns(wanted.end_time_epoch) if wanted.end_time_epoch else None,
        includes_incomplete=includes_incomplete,
    )


def _json(content: Any) -> Response:
    return Response(as_text(content), media_type="application/json")
