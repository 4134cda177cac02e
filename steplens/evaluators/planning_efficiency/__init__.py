"""Planning Efficiency: whether each tool call moves the work forward, given the calls before it."""

from collections.abc import Iterator

from steplens.evaluators.calls import OpenFailures, argument_values, is_transient
from steplens.evaluators.failures import with_soft_errors
from steplens.evaluators.findings import Finding, combine
from steplens.evaluators.planning_efficiency.changes import Changes
from steplens.evaluators.planning_efficiency.intent import check_order, check_plan, check_stop
from steplens.evaluators.planning_efficiency.progress import Progress
from steplens.evaluators.planning_efficiency.repeats import Repeats
from steplens.evaluators.text import quote
from steplens.evaluators.tool_names import effect_of
from steplens.schemas.scores import Score
from steplens.schemas.session import Interaction, Session

VERSION = 2

_PLANNED = Finding(1.0, "A new call, made with a stated plan.")
_BUILDS = Finding(0.98, "A new call that builds on the previous result.")
_NEW = Finding(0.95, "A new call: it repeats no earlier step.")
_INHERITED = 0.5
"""The share of a step's shortfall that the next step of the turn inherits."""


def score(session: Session) -> Iterator[Score]:
    """One score for each Tool Use, in order."""
    interactions = with_soft_errors(session.interactions)
    steps = [interaction for interaction in interactions if interaction.type == "tool_use"]
    repeats, progress, changes, failures = Repeats(steps), Progress(), Changes(), OpenFailures()
    turn_ends = set({step.turn: count for count, step in enumerate(steps, 1)}.values())
    called = {step.tool_name for step in steps}
    position, shortfall = -1, 0.0
    for step in interactions:
        if step.type != "tool_use":
            changes.hear(step)
            continue
        position += 1
        if step.arguments is None:
            yield Score(state="not_applicable", reason="The arguments were not captured, so calls cannot be compared.")
            continue
        previous = steps[position - 1] if position and steps[position - 1].turn == step.turn else None
        repeat = repeats.check(step, position)
        if isinstance(repeat, Score):
            yield repeat
            continue
        replies_next = position + 1 in turn_ends and step is not interactions[-1]
        found = [
            repeat or progress.check(step),
            check_plan(steps, position),
            check_order(steps, position),
            _failure(step, is_abandoned=replies_next),
            check_stop(step, called) if replies_next else None,
        ]
        if effect_of(step.tool_name) == "write":
            found += changes.check(step, failures.steps)
        findings = [finding for finding in found if finding]
        is_remedy = failures.add(step)
        inherited = shortfall if previous and not is_remedy else 0.0
        shortfall = _INHERITED * max([inherited, *(min(0.5, 1 - finding.value) for finding in findings)])
        if inherited > 0.06 and not repeat:
            findings.append(Finding(1 - inherited, "It follows steps of this turn that were wasted or doubtful."))
        yield combine([*findings, _footing(step, previous)])


def _failure(step: Interaction, is_abandoned: bool) -> Finding | None:
    if not step.error:
        return None
    evidence = [quote(step.tool_response or step.action)]
    if is_abandoned:
        return Finding(0.55, "The call failed, and the agent tried nothing more before it replied.", None, evidence)
    if is_transient(step):
        return Finding(0.9, "The call met an error that the agent could not have foreseen.", None, evidence)
    return Finding(0.7, "The call was refused, so the step gained nothing.", None, evidence)


def _footing(step: Interaction, previous: Interaction | None) -> Finding:
    if step.output:
        return _PLANNED
    if previous and previous.tool_response and previous.model_call != step.model_call:
        result = previous.tool_response[:20_000]
        if any(len(value) > 1 and value in result for value in argument_values(step.arguments)):
            return _BUILDS
    return _NEW
