"""A queue of steps to label, and how well each source agrees with the labels."""

from typing import get_args

from fastapi import Request, Response
from pydantic import Field

from steplens.api.context import StoreDep
from steplens.calibration.annotations import Listing, project_examples
from steplens.calibration.examples import OVERALL
from steplens.schemas.filters import Filter
from steplens.schemas.scores import ScoringRules, Source
from steplens.storage.facets import facets
from steplens.storage.review import MOST_LABELS, labelled, review_queue
from steplens.ui.rendering import page_router, render
from steplens.ui.urls import asked
lazy from steplens.calibration.agreement import Agreement, measure

router = page_router("/review")

_BATCH = 20


class _Asked(Filter):
    skip: int = Field(0, ge=0, lt=2**31, description="Steps that were passed over without a label.")


@router.get("")
def review(request: Request, store: StoreDep) -> Response:
    query = asked(request, _Asked)
    rules = store.rules_of(query.project) if query.project else ScoringRules()
    queue = review_queue(store.database, query, rules, _BATCH, query.skip)
    return render(
        request, "review.html", query=query, facets=facets(store.database, query.project), queue=queue, rules=rules
    )


@router.get("/agreement")
def agreement(request: Request, store: StoreDep) -> Response:
    wanted = asked(request, Filter)
    found = {source: labelled(store.database, wanted, source) for source in get_args(Source)}
    rows: list[Agreement] = []
    for project in sorted({item.project for items in found["user"] for item in items}):
        listings = {
            source: Listing([s for s in steps if s.project == project], [s for s in sessions if s.project == project])
            for source, (steps, sessions) in found.items()
        }
        rows += measure(
            each for each in project_examples(listings, store.rules_of(project)) if each.property == OVERALL
        )
    return render(request, "agreement.html", rows=[row for row in rows if row.subset == "all"], most=MOST_LABELS)
