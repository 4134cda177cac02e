"""From each score's difference to pass, fail or inconclusive."""

from collections.abc import Sequence

from steplens.experiments.gate import statistics
from steplens.experiments.gate.samples import Measure
from steplens.schemas.comparison import Decision, GateOptions, ScoreDifference
from steplens.schemas.errors import InvalidInput

OVERALL = "overall"
_RARE_BELOW = 20
"""With the default options, fewer cases cannot rule out a drop even when nothing changed."""


def choose(measures: Sequence[Measure], options: GateOptions) -> None:
    """Leave the decision to the scores that the options name, if they name any."""
    names = [measure.name for measure in measures]
    if unknown := [name for name in options.scores if name not in names]:
        raise InvalidInput(f"there is no score named {unknown[0]!r}; the scores are: {', '.join(names) or 'none'}")
    if options.scores:
        for measure in measures:
            measure.decides = measure.name in options.scores


def differences(measures: Sequence[Measure], options: GateOptions, *, paired: bool) -> list[ScoreDifference]:
    scores = [_difference(measure, options, paired) for measure in measures]
    tested = [score for score in scores if score.decides and score.p_value is not None]
    for score, adjusted in zip(tested, statistics.holm([score.p_value or 0 for score in tested]), strict=True):
        score.p_value = adjusted
    for score in scores:
        score.decision, score.reason = _decide_score(score, options)
    if not options.scores and any(score.name == OVERALL and score.decision == "pass" for score in scores):
        for score in filter(_is_rare_and_steady, scores):
            score.decides = False
            score.reason = f"applies to too few cases ({score.cases}) to test alone, and did not fall"
    return scores


def decide(
    scores: Sequence[ScoreDifference], *, changes: Sequence[str] = (), gaps: Sequence[str] = ()
) -> tuple[Decision, list[str]]:
    """`changes` make the sides incomparable, so nothing can be concluded. `gaps` in the evidence prevent a pass."""
    deciding = [score for score in scores if score.decides]
    if changes:
        return "inconclusive", [*changes, *gaps]
    if failed := [f"{score.name} {score.reason}." for score in deciding if score.decision == "fail"]:
        return "fail", [*failed, *gaps]
    doubts = [f"{score.name} {score.reason}." for score in deciding if score.decision == "inconclusive"]
    if gaps or doubts or not deciding:
        return "inconclusive", [*gaps, *doubts] or ["There is no score to compare."]
    return "pass", ["No score is shown to have dropped, and a drop beyond the margin is ruled out."]


def _difference(measure: Measure, options: GateOptions, paired: bool) -> ScoreDifference:
    span, floor = measure.span, measure.scale[0]
    if paired:
        before, after = measure.pairs.before, measure.pairs.after
    else:
        before, after = measure.baseline.values, measure.candidate.values
    score = ScoreDifference(
        name=measure.name,
        decision="inconclusive",
        reason="",
        decides=measure.decides,
        cases=min(len(before), len(after)),
        scale=measure.scale,
        margin=round(options.margin * span, 9),
    )
    if not score.cases:
        return score
    score.baseline, score.candidate = round(float(before.mean()), 6), round(float(after.mean()), 6)
    score.difference = round(float(after.mean() - before.mean()), 6) + 0.0
    if paired:
        changes = (after - before) / span
        score.worse, score.better = int((changes < -statistics.TIE).sum()), int((changes > statistics.TIE).sum())
    if score.cases > 1:
        if paired:
            estimate = statistics.paired(changes, measure.pairs.balanced / span, options.confidence)
        else:
            estimate = statistics.unpaired((before - floor) / span, (after - floor) / span, options.confidence)
        score.low, score.high = round(estimate.low * span, 6), round(estimate.high * span, 6)
        score.p_value = estimate.p_value
    return score


def _decide_score(score: ScoreDifference, options: GateOptions) -> tuple[Decision, str]:
    if score.difference is None or score.low is None or score.p_value is None:
        return "inconclusive", f"has too few cases scored on both sides ({score.cases})"
    tolerance = options.tolerance * (score.scale[1] - score.scale[0])
    if score.p_value < (1 - options.confidence) / 2 and score.difference < -tolerance:
        return "fail", f"fell by {-score.difference:.3g}, more than noise explains (p = {score.p_value:.2g})"
    if score.cases < options.min_cases:
        return "inconclusive", f"has too few cases: {score.cases}, and a pass needs at least {options.min_cases}"
    if score.low > -score.margin:
        return "pass", f"did not drop by {score.margin:g} or more"
    return "inconclusive", (
        f"may have dropped by up to {-score.low:.3g}, and the margin is {score.margin:g}: "
        f"{score.cases} cases are too few to tell"
    )


def _is_rare_and_steady(score: ScoreDifference) -> bool:
    """A scorer that few cases use could never pass by itself. It is covered by the overall score, unless it fell."""
    return (
        score.decides
        and score.decision == "inconclusive"
        and score.cases < _RARE_BELOW
        and (score.difference or 0) >= 0
    )
