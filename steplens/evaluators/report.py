"""Writes a session's assessments out as the rollups and interactions that users read."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from steplens.evaluators.cost import cost_of
from steplens.evaluators.registry import evaluator_versions
from steplens.evaluators.sources import Assessment, assess
from steplens.schemas.feedback import Feedback
from steplens.schemas.results import PropertySummary, Rollup, ScoredInteraction, SessionView
from steplens.schemas.scores import Score, ScoringRules, Source
from steplens.schemas.session import Session
from steplens.schemas.times import from_ns

_INPUT_PREVIEW = 200


def evaluate(session: Session, feedback: Iterable[Feedback], rules: ScoringRules) -> list[SessionView]:
    """A view for each source of scores, and one of their best if there are several. The last is the default."""
    assessments = assess(session, feedback, rules)
    return [
        SessionView(
            assessment.view,
            _rollup(session, assessment, assessments),
            [_scored(session, position, assessment) for position in range(len(session.interactions))],
        )
        for assessment in assessments
    ]


def _scored(session: Session, position: int, assessment: Assessment) -> ScoredInteraction:
    interaction, outcome = session.interactions[position], assessment.outcomes[position]
    return ScoredInteraction(
        project=session.project,
        session_id=session.session_id,
        version=session.version,
        position=position,
        id=interaction.id,
        type=interaction.type,
        turn=interaction.turn,
        input=interaction.input,
        output=interaction.output,
        action=interaction.action or None,
        tool_name=interaction.tool_name or None,
        arguments=interaction.arguments,
        tool_response=interaction.tool_response,
        error=interaction.error,
        steps=list(interaction.steps),
        agent=interaction.agent,
        model=interaction.model,
        input_tokens=interaction.input_tokens,
        output_tokens=interaction.output_tokens,
        message_index=interaction.message_index,
        span_id=interaction.span_id,
        started_at=from_ns(interaction.start_ns) if interaction.start_ns else None,
        ended_at=from_ns(interaction.end_ns) if interaction.end_ns else None,
        metadata=interaction.metadata,
        score=outcome.score,
        verdict=outcome.verdict,
        scores=assessment.scores[position],
        annotation=interaction.annotation,
        truncated=[],
    )


def _rollup(session: Session, assessment: Assessment, everyone: Sequence[Assessment]) -> Rollup:
    interactions, outcome, started_at = session.interactions, assessment.outcome, from_ns(session.start_ns)
    offers = {id(interaction.tools): interaction.tools for interaction in interactions}.values()
    return Rollup(
        session_id=session.session_id,
        project=session.project,
        version=session.version,
        environment=session.environment,
        metadata=session.metadata,
        input=interactions[0].input[:_INPUT_PREVIEW] if interactions else "",
        score=outcome.score,
        verdict=outcome.verdict,
        reason=outcome.reason,
        source=assessment.source,
        sources=[each.view for each in everyone if each.view != "best"],
        scores=_summaries(everyone if assessment.view == "best" else [assessment]),
        first_failure=None if outcome.first_failure is None else interactions[outcome.first_failure].id,
        first_failure_position=outcome.first_failure,
        faults=sorted({score.fault for scores in assessment.scores for score in scores.values() if score.fault}),
        tools_used=sorted({interaction.tool_name for interaction in interactions if interaction.tool_name}),
        available_tools=list({tool.name: None for tools in offers for tool in tools}),
        interaction_count=len(interactions),
        span_count=session.span_count,
        input_tokens=sum(usage.input_tokens for usage in session.usage),
        output_tokens=sum(usage.output_tokens for usage in session.usage),
        cost=cost_of(session.usage, started_at.date()),
        started_at=started_at,
        ended_at=from_ns(session.end_ns),
        duration_ms=(session.end_ns - session.start_ns) / 1e6,
        diagnoses=session.diagnoses,
        annotation=session.annotation,
        evaluators=evaluator_versions(),
    )


def _summaries(weakest_source_first: Iterable[Assessment]) -> dict[str, PropertySummary]:
    """Each property's figures come from one source: the best that scored it."""
    summaries: dict[str, PropertySummary] = {}
    for assessment in weakest_source_first:
        if assessment.view == "best":
            continue
        by_property: dict[str, list[Score]] = defaultdict(list)
        for scores in assessment.scores:
            for name, score in scores.items():
                by_property[name].append(score)
        for name, each in by_property.items():
            summary = _summary(each, assessment.view)
            if summary.scored or name not in summaries:
                summaries[name] = summary
    return summaries


def _summary(scores: Sequence[Score], source: Source) -> PropertySummary:
    values = [score.value for score in scores if score.value is not None]
    mean = round(sum(values) / len(values), 6) if values else None
    return PropertySummary(mean, min(values, default=None), len(values), len(scores), source)
