"""The rules that turn scores into verdicts. They hold for any source of scores, so they need no fault code."""

from collections.abc import Sequence

from steplens.evaluators.recovery import unrecovered
from steplens.schemas.scores import DEFAULT_THRESHOLD, Outcome, Score, Scores, ScoringRules
from steplens.schemas.session import Interaction, Session


def interaction_outcome(scores: Scores, rules: ScoringRules) -> Outcome:
    """An interaction is as good as its weakest property."""
    lowest, failed = None, None
    for name, score in scores.items():
        value = score.value
        if value is None or name in rules.ignored_properties:
            continue
        if lowest is None or value < lowest:
            lowest = value
        if value < rules.threshold(name) and (failed is None or value < failed[0]):
            failed = value, score.reason
    if lowest is None:
        return Outcome("unknown", None)
    return Outcome("bad", lowest, failed[1]) if failed else Outcome("good", lowest)


def session_outcome(
    session: Session, scores: Sequence[Scores], outcomes: Sequence[Outcome], rules: ScoringRules
) -> Outcome:
    """Bad with a fault that was not made good, unknown with too little evidence, and otherwise good."""
    steps = session.interactions
    if all(outcome.verdict == "unknown" for outcome in outcomes):
        return Outcome("unknown", None, "No interaction could be scored.")
    failed = {p: _failing(scores[p], rules) for p, outcome in enumerate(outcomes) if outcome.verdict == "bad"}
    standing = unrecovered(steps, scores, failed) if failed and rules.forgive_recovered else list(failed)
    quality = _quality(scores, outcomes, rules)
    if standing:
        first = standing[0]
        what = f"a call to {steps[first].tool_name}" if steps[first].tool_name else "a reply"
        ending = " and was not made good" if rules.forgive_recovered else ""
        reason = f"Step {first + 1}, {what}, failed{ending}. {outcomes[first].reason}".strip()
        return Outcome("bad", round(_HIGHEST_BAD * quality, 4), reason, first)
    examined = sum(map(_was_examined, steps, scores, outcomes))
    if 2 * examined < len(steps):
        reason = f"Only {examined} of {len(steps)} interactions had the content and the scores to judge them by."
        return Outcome("unknown", None, reason)
    reason = "No interaction failed."
    if failed:
        reason = f"The agent recovered from {len(failed)} failed step{'s' * (len(failed) > 1)}."
    return Outcome("good", round(DEFAULT_THRESHOLD + (1 - DEFAULT_THRESHOLD) * quality, 4), reason)


_HIGHEST_BAD = 0.49


def _failing(scores: Scores, rules: ScoringRules) -> set[str]:
    return {
        name
        for name, score in scores.items()
        if score.value is not None and score.value < rules.threshold(name) and name not in rules.ignored_properties
    }


def _quality(scores: Sequence[Scores], outcomes: Sequence[Outcome], rules: ScoringRules) -> float:
    values = [outcome.score for outcome in outcomes if outcome.score is not None]
    return (sum(values) / len(values) + min(values)) / 2 if values else 0.5


def _was_examined(step: Interaction, scores: Scores, outcome: Outcome) -> bool:
    """Whether anyone saw enough of the interaction to have found a fault in it."""
    captured = bool(step.output) or step.arguments is not None or step.tool_response is not None
    if outcome.verdict == "unknown":
        return captured and bool(scores) and all(score.state == "not_applicable" for score in scores.values())
    return captured or step.annotation is not None or not all(map(_is_offline, scores.values()))


def _is_offline(score: Score) -> bool:
    return score.source == "offline"
