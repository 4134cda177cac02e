"""The offline evaluators, and the one way to run them."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import get_args

from steplens.schemas.scores import Score, Scores
from steplens.schemas.session import InteractionType, Session
lazy from steplens.evaluators import instruction_following, planning_efficiency, tool_calling, tool_completeness

ENTRY_POINT_GROUP = "steplens.evaluators"

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Evaluator:
    name: str
    """The property that it scores."""
    applies_to: InteractionType
    version: int
    """Rises when the same input would get another score."""
    score: Callable[[Session], Iterable[Score]]
    """One score for each interaction of its type, in order."""


def built_in() -> tuple[Evaluator, ...]:
    return (
        Evaluator("tool_calling", "tool_use", tool_calling.VERSION, tool_calling.score),
        Evaluator("planning_efficiency", "tool_use", planning_efficiency.VERSION, planning_efficiency.score),
        Evaluator("tool_completeness", "tool_use", tool_completeness.VERSION, tool_completeness.score),
        Evaluator("instruction_following", "generation", instruction_following.VERSION, instruction_following.score),
    )


@cache
def evaluators() -> tuple[Evaluator, ...]:
    """The built-in evaluators, then the installed plug-ins by name."""
    found = {evaluator.name: evaluator for evaluator in built_in()}
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: (entry.name, entry.value)):
        if (evaluator := _load(entry)) and found.setdefault(evaluator.name, evaluator) is not evaluator:
            logger.error("The plug-in %s is ignored: %s already has an evaluator.", entry.value, evaluator.name)
    return tuple(found.values())


def evaluator_versions() -> dict[str, int]:
    return {evaluator.name: evaluator.version for evaluator in evaluators()}


def score_interactions(session: Session) -> list[Scores]:
    """The offline scores of each interaction, in order."""
    scores: list[Scores] = [{} for _ in session.interactions]
    by_type: dict[InteractionType, list[Scores]] = {"tool_use": [], "generation": []}
    for interaction, own in zip(session.interactions, scores, strict=True):
        by_type[interaction.type].append(own)
    for evaluator in evaluators():
        if targets := by_type[evaluator.applies_to]:
            for own, score in zip(targets, _run(evaluator, session, len(targets)), strict=True):
                own[evaluator.name] = score
    return scores


def _run(evaluator: Evaluator, session: Session, expected: int) -> list[Score]:
    try:
        scores = list(evaluator.score(session))
        if len(scores) != expected:
            raise ValueError(f"it gave {len(scores)} scores for {expected} interactions")
        for score in scores:
            is_scored = score.state == "scored"
            if is_scored != (score.value is not None) or not 0 <= (score.value or 0) <= 1:
                raise ValueError(f"the value {score.value} does not fit the state {score.state}")
        return scores
    except Exception as error:
        reason = f"The evaluator failed with {type(error).__name__}: {error}"
        return [Score(state="error", reason=reason) for _ in range(expected)]


def _load(entry: EntryPoint) -> Evaluator | None:
    try:
        evaluator = entry.load()
    except Exception as error:
        logger.error("The plug-in %s cannot be loaded: %s", entry.value, error)
        return None
    if isinstance(evaluator, Evaluator) and evaluator.applies_to in get_args(InteractionType):
        return evaluator
    logger.error("The plug-in %s is not an Evaluator of tool_use or generation.", entry.value)
    return None
