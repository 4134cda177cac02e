"""A project's own properties, each a rubric for the judge."""

from steplens.evaluators.judge.rubrics import BUILT_IN, READY_MADE
from steplens.schemas.errors import InvalidInput, NotFound, TooLarge
from steplens.schemas.judge import Rubric, Rubrics
from steplens.storage.documents import Documents, Key
from steplens.storage.store import Store

MAX_RUBRICS = 12


def rubrics_of(store: Store, project: str) -> Rubrics:
    custom = {key.id: rubric for key, rubric in _stored(store).find(project=project).items()}
    return Rubrics(built_in=BUILT_IN, custom=custom, ready_made=READY_MADE)


def set_rubric(store: Store, project: str, name: str, rubric: Rubric | None) -> Rubric:
    """With no rubric, the ready-made one of that name. Sessions that are already judged get it from a rescore."""
    if name in BUILT_IN:
        raise InvalidInput(f"{name!r} is a built-in property; choose another name")
    if (rubric := rubric or READY_MADE.get(name)) is None:
        raise InvalidInput(f"give a rubric, since only these are ready-made: {', '.join(READY_MADE)}")
    if len(rubrics_of(store, project).custom.keys() | {name}) > MAX_RUBRICS:
        raise TooLarge(f"a project has at most {MAX_RUBRICS} rubrics")
    _stored(store).put({Key(project, name): rubric})
    return rubric


def delete_rubric(store: Store, project: str, name: str) -> None:
    if name not in rubrics_of(store, project).custom:
        raise NotFound(f"there is no rubric {name!r}")
    _stored(store).delete([Key(project, name)])


def _stored(store: Store) -> Documents[Rubric]:
    return Documents(store.database, "rubric", Rubric)
