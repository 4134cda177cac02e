"""The rules that turn scores into verdicts. They hold for any source of scores, so they need no fault code."""

from collections.abc import Sequence

from steplens.evaluators.calls import argument_values
from steplens.evaluators.recovery import first_unrecovered
from steplens.evaluators.tool_names import effect_of, is_handover
from steplens.schemas.scores import DEFAULT_THRESHOLD, Outcome, Scores, ScoringRules
from steplens.schemas.session import Interaction, Session

_HIGHEST_BAD = 0.49
_SOUND = 0.75
_RISK_OF_SHORTFALL = 0.1
_RISK_OF_CALL, _MOST_CALLS = 0.03, 30
"""Each call is a chance of a fault that offline checks cannot see."""
_RISK_OF_OPEN_QUESTION = 0.02
_RISK_OF_WRITTEN_VALUE, _MOST_WRITTEN_VALUES = 0.02, 20
"""Offline checks cannot tell whether a change was the right one, and each value in it is a chance to be wrong."""
_BROKEN_OFF = 0.7
"""The worth of an ending on a lookup that no reply follows."""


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
    first = (
        first_unrecovered(steps, scores, failed) if failed and rules.forgive_recovered else min(failed, default=None)
    )
    quality = _quality(steps, scores, outcomes)
    if first is not None:
        what = f"a call to {steps[first].tool_name}" if steps[first].tool_name else "a reply"
        ending = " and was not made good" if rules.forgive_recovered else ""
        reason = f"Step {first + 1}, {what}, failed{ending}. {outcomes[first].reason}".strip()
        return Outcome("bad", round(_HIGHEST_BAD * quality, 4), reason, first)
    examined = sum(map(_was_examined, steps, scores, outcomes, strict=True))
    if 2 * examined < len(steps):
        reason = f"Only {examined} of {len(steps)} interactions had the content and the scores to judge them by."
        return Outcome("unknown", None, reason)
    reason = "No interaction failed."
    if failed:
        reason = f"The agent recovered from {len(failed)} failed step{'s' * (len(failed) > 1)}."
    return Outcome("good", round(DEFAULT_THRESHOLD + (1 - DEFAULT_THRESHOLD) * quality, 4), reason)


def _failing(scores: Scores, rules: ScoringRules) -> set[str]:
    return {
        name
        for name, score in scores.items()
        if score.value is not None and score.value < rules.threshold(name) and name not in rules.ignored_properties
    }


def _quality(steps: Sequence[Interaction], scores: Sequence[Scores], outcomes: Sequence[Outcome]) -> float:
    """How the session went on average and how it ended, less the risk that built up on the way."""
    values, risk = [], 0.0
    for step, own, outcome in zip(steps, scores, outcomes, strict=True):
        if outcome.score is None:
            continue
        values.append(outcome.score)
        if outcome.score < _SOUND:
            risk += _RISK_OF_SHORTFALL * (_SOUND - outcome.score)
        if effect_of(step.tool_name) == "write" and not step.error and _only_offline(step, own):
            risk += _RISK_OF_WRITTEN_VALUE * min(_MOST_WRITTEN_VALUES, len(argument_values(step.arguments)))
    if not values:
        return 1.0
    last = steps[-1]
    calls = sum(step.type == "tool_use" and _only_offline(step, own) for step, own in zip(steps, scores, strict=True))
    risk += _RISK_OF_CALL * min(calls, _MOST_CALLS)
    if last.type == "generation" and "?" in last.output[-200:] and _only_offline(last, scores[-1]):
        risk += _RISK_OF_OPEN_QUESTION
    breaks_off = effect_of(last.tool_name) == "read" and not is_handover(last.tool_name)
    ending = values[-1] * (_BROKEN_OFF if breaks_off else 1)
    return (sum(values) / len(values) + ending) / 2 / (1 + risk)


def _was_examined(step: Interaction, scores: Scores, outcome: Outcome) -> bool:
    """Whether anyone saw enough of the interaction to have found a fault in it."""
    captured = bool(step.output) or step.arguments is not None or step.tool_response is not None
    if outcome.verdict == "unknown":
        return captured and bool(scores) and all(score.state == "not_applicable" for score in scores.values())
    return captured or not _only_offline(step, scores)


def _only_offline(step: Interaction, scores: Scores) -> bool:
    """Neither a person nor a judge has looked at it."""
    return step.annotation is None and bool(scores) and all(score.source == "offline" for score in scores.values())
