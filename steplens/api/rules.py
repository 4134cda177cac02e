"""A project's thresholds and rollup rule."""

from fastapi import APIRouter

from steplens.api.bodies import JsonRoute
from steplens.api.context import MeantProject, ProjectDep, StoreDep
from steplens.pipeline.changes import set_rules
from steplens.schemas.records import DEFAULT_PROJECT
from steplens.schemas.scores import ScoringRules

router = APIRouter(prefix="/v1", tags=["Scoring"], route_class=JsonRoute)


@router.get("/rules")
def get_rules(store: StoreDep, project: ProjectDep) -> ScoringRules:
    return store.rules_of(project or DEFAULT_PROJECT)


@router.put("/rules")
def put_rules(rules: ScoringRules, store: StoreDep, project: MeantProject) -> ScoringRules:
    """Replace the rules. The project's sessions are then scored again."""
    set_rules(store, project, rules)
    return rules
