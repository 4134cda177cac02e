"""Checks what a reply says against what the session shows."""

from collections.abc import Iterator

from steplens.evaluators.claims.delivery import check_delivery, check_reaction
from steplens.evaluators.claims.facts import check_facts
from steplens.evaluators.claims.record import Record
from steplens.evaluators.claims.reply import spoken
from steplens.evaluators.claims.success import check_success
from steplens.evaluators.failures import with_soft_errors
from steplens.evaluators.findings import combine
from steplens.schemas.scores import Score
from steplens.schemas.session import Session


def check_claims(session: Session) -> Iterator[Score | None]:
    """One score for each Generation, in order; None when there is nothing to check."""
    record, interactions = Record(), with_soft_errors(session.interactions)
    for position, step in enumerate(interactions, 1):
        record.add_step(step)
        if step.type != "generation":
            continue
        if not step.output:
            yield None
            continue
        following = interactions[position] if position < len(interactions) else None
        ends_turn = following is None or following.turn != step.turn
        text = spoken(step.output)
        found = [*check_facts(step, text, record), check_success(step, text, record)]
        if ends_turn:
            found += check_delivery(step, text, record, is_last=following is None)
            found.append(check_reaction(step, following.input if following else session.closing_input))
        record.add_reply(step)
        findings = [finding for finding in found if finding]
        yield combine(findings) if findings else None
