"""Weighs a session by each source of scores, and by the best of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from steplens.evaluators.judge.rubrics import rubrics_for
from steplens.evaluators.registry import score_interactions
from steplens.evaluators.rollup import interaction_outcome, session_outcome
from steplens.schemas.feedback import Feedback
from steplens.schemas.results import View
from steplens.schemas.scores import Annotation, Outcome, Score, Scores, ScoringRules, Source
from steplens.schemas.session import Interaction, Session

UNSEEN = "The judge has not seen this content yet."


@dataclass(slots=True)
class Assessment:
    view: View
    scores: Sequence[Scores]
    outcomes: Sequence[Outcome]
    outcome: Outcome
    source: Source
    """Whose the session's verdict is."""


def assess(session: Session, feedback: Iterable[Feedback], rules: ScoringRules) -> list[Assessment]:
    """One assessment for each source that has scores, then their best if there are several. The last is the default."""
    own = [f for f in feedback if f.session_id == session.session_id and f.version in (None, session.version)]
    unmarked = _without_marks(session)
    offline = _by_rule("offline", "offline", unmarked, score_interactions(unmarked), rules)
    _annotate(session, [item for item in own if item.source == "user"])
    judge = _judge(session, [item for item in own if item.source == "judge"], rules)
    user = _user(session, rules)
    found = [assessment for assessment in (offline, judge, user) if assessment]
    return found if len(found) == 1 else [*found, _best(session, offline, judge, user, rules)]


def _without_marks(session: Session) -> Session:
    """An estimate that could see people's verdicts could not be measured against them."""
    if not _is_marked(session):
        return session
    interactions = [replace(each, annotation=None, logged_scores=None) for each in session.interactions]
    return replace(session, annotation=None, interactions=interactions)


def _is_marked(session: Session) -> bool:
    return bool(session.annotation) or any(each.annotation or each.logged_scores for each in session.interactions)


def _by_rule(view: View, source: Source, session: Session, scores: Sequence[Scores], rules: ScoringRules) -> Assessment:
    outcomes = [interaction_outcome(each, rules) for each in scores]
    heeds_people = view in ("user", "best")
    if heeds_people:
        outcomes = [_overridden(o, i.annotation) for o, i in zip(outcomes, session.interactions, strict=True)]
    outcome = session_outcome(session, scores, outcomes, rules)
    if heeds_people and _decides(session.annotation):
        outcome, source = _overridden(outcome, session.annotation), "user"
    return Assessment(view, scores, outcomes, outcome, source)


def _decides(annotation: Annotation | None) -> bool:
    return annotation is not None and annotation.verdict != "unknown"


def _overridden(outcome: Outcome, annotation: Annotation | None) -> Outcome:
    if annotation is None or not _decides(annotation):
        return outcome
    is_good = annotation.verdict == "good"
    reason = annotation.reason or f"Annotated as {annotation.verdict}."
    return Outcome(annotation.verdict, float(is_good), reason, None if is_good else outcome.first_failure)


def _annotate(session: Session, feedback: Sequence[Feedback]) -> None:
    """Lay people's feedback, oldest first, over what was logged with the session."""
    by_id = {interaction.id: interaction for interaction in session.interactions} if feedback else {}
    logged = {name: interaction.logged_scores for name, interaction in by_id.items()}
    for item in feedback:
        target = session if item.interaction_id is None else by_id.get(item.interaction_id)
        if target and (item.verdict or not item.scores):
            target.annotation = Annotation(item.verdict, item.reason) if item.verdict else None
        if isinstance(target, Interaction) and item.scores:
            target.logged_scores = (target.logged_scores or {}) | item.scores
        elif isinstance(target, Interaction) and not item.verdict:
            target.logged_scores = logged[target.id]


def _user(session: Session, rules: ScoringRules) -> Assessment | None:
    if not _is_marked(session):
        return None
    return _by_rule("user", "user", session, [i.logged_scores or {} for i in session.interactions], rules)


def _judge(session: Session, feedback: Sequence[Feedback], rules: ScoringRules) -> Assessment | None:
    if not feedback:
        return None
    latest = {(item.interaction_id, item.basis): item for item in feedback}
    waiting = Score(reason=UNSEEN, state="waiting", source="judge")
    scores = []
    for interaction in session.interactions:
        judged = latest.get((interaction.id, interaction.fingerprint()))
        scores.append(judged.scores if judged else dict.fromkeys(rubrics_for(interaction.type, {}), waiting))
    outcome = Outcome("unknown", None, UNSEEN)
    if (whole := latest.get((None, session.fingerprint()))) and whole.verdict:
        position = next((p for p, i in enumerate(session.interactions) if i.id == whole.first_failure), None)
        outcome = Outcome(whole.verdict, whole.score, whole.reason, position)
    return Assessment("judge", scores, [_judged_outcome(each, rules) for each in scores], outcome, "judge")


def _judged_outcome(scores: Scores, rules: ScoringRules) -> Outcome:
    """A property on which the judge failed might have been the bad one."""
    outcome = interaction_outcome(scores, rules)
    has_error = any(score.state == "error" and name not in rules.ignored_properties for name, score in scores.items())
    return Outcome("unknown", None) if has_error and outcome.verdict == "good" else outcome


def _best(
    session: Session, offline: Assessment, judge: Assessment | None, user: Assessment | None, rules: ScoringRules
) -> Assessment:
    """Each score comes from the best source that has it. The session's score comes from one source alone."""
    scores = [_best_scores(each) for each in zip(*(a.scores for a in (offline, judge, user) if a), strict=True)]
    best = _by_rule("best", "user", session, scores, rules)
    estimate = judge if judge and judge.outcome.verdict != "unknown" else offline
    outcome, source = estimate.outcome, estimate.source
    if user and (
        _decides(session.annotation)
        or user.outcome.verdict == "bad"
        or (user.outcome.verdict, outcome.verdict) == ("good", "unknown")
    ):
        outcome, source = user.outcome, "user"
    elif user and (blamed := outcome.first_failure) is not None and _is_cleared(session, blamed, estimate, best):
        if best.outcome.verdict == "bad":
            outcome = replace(best.outcome, score=outcome.score)
        else:
            reason = f"Step {blamed + 1} was marked good, and no other failure stands."
            outcome, source = Outcome("good", user.outcomes[blamed].score, reason), "user"
    return replace(best, outcome=outcome, source=source)


def _is_cleared(session: Session, position: int, estimate: Assessment, best: Assessment) -> bool:
    """Whether people overruled the blame on this step, by a verdict or by values for all that it failed on."""
    step = session.interactions[position]
    overruled = _decides(step.annotation) or (bool(step.logged_scores) and estimate.outcomes[position].verdict == "bad")
    return overruled and best.outcomes[position].verdict == "good"


def _best_scores(weakest_source_first: Iterable[Scores]) -> Scores:
    best: Scores = {}
    for scores in weakest_source_first:
        best |= {name: score for name, score in scores.items() if score.value is not None or name not in best}
    return best
