"""The rules that turn scores into verdicts."""

from collections.abc import Sequence

from steplens.schemas.scores import Outcome, Scores, ScoringRules
from steplens.schemas.session import Session


def interaction_outcome(scores: Scores, rules: ScoringRules) -> Outcome:
    """An interaction is as good as its weakest property."""
    values = {
        name: score.value
        for name, score in scores.items()
        if score.value is not None and name not in rules.ignored_properties
    }
    if not values:
        return Outcome("unknown", None)
    failed = any(value < rules.threshold(name) for name, value in values.items())
    return Outcome("bad" if failed else "good", min(values.values()))


def session_outcome(
    session: Session, scores: Sequence[Scores], outcomes: Sequence[Outcome], rules: ScoringRules
) -> Outcome:
    values = [outcome.score for outcome in outcomes if outcome.score is not None]
    if not values:
        return Outcome("unknown", None, "No interaction could be scored.")
    failure = next((position for position, outcome in enumerate(outcomes) if outcome.verdict == "bad"), None)
    return Outcome("good" if failure is None else "bad", sum(values) / len(values), first_failure=failure)
