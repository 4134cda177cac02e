"""Sets a project's annotations beside what each source of scores said."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from steplens.calibration.examples import OVERALL, Example, Label, message_examples, session_examples
from steplens.schemas.jsontext import as_text
from steplens.schemas.results import Rollup, ScoredInteraction
from steplens.schemas.scores import DEFAULT_THRESHOLD, ScoringRules, Source

ESTIMATES: tuple[Source, ...] = ("offline", "judge")


@dataclass(frozen=True, slots=True)
class Listing:
    """What the API lists for one `source`."""

    interactions: Sequence[ScoredInteraction] = ()
    sessions: Sequence[Rollup] = ()


def project_examples(listings: Mapping[Source, Listing], rules: ScoringRules) -> Iterator[Example]:
    """The labels are those of the `user` listing.

    What a source has not listed counts as unscored by it. A source that lists nothing is left out.
    """
    people = listings.get("user", Listing())
    metadata = {(rollup.session_id, rollup.version): rollup.metadata for rollup in people.sessions}

    def label(item: Rollup | ScoredInteraction, good: bool) -> Label:
        own = metadata.get((item.session_id, item.version), {})
        task, domain = as_text(own.get("task")) or item.session_id, as_text(own.get("domain"))
        return Label(dataset=item.project, domain=domain, task=task, session_id=item.session_id, good=good)

    for source in ESTIMATES:
        listing = listings.get(source, Listing())
        if not listing.interactions and not listing.sessions:
            continue
        steps = {(step.session_id, step.version, step.id): step for step in listing.interactions}
        estimated = {name for step in listing.interactions for name in step.scores}
        for labelled in people.interactions:
            step = steps.get((labelled.session_id, labelled.version, labelled.id))
            found = [step or labelled.model_copy(update={"scores": {}})]
            values = {name: score.value for name, score in labelled.scores.items() if score.value is not None}
            for name, value in values.items():
                if name in estimated:
                    yield from message_examples(label(labelled, value >= DEFAULT_THRESHOLD), found, source, rules, name)
            if (good := _is_good(labelled)) is not None:
                examples = message_examples(label(labelled, good), found, source, rules)
                yield from (each for each in examples if each.property == OVERALL or each.property not in values)
        rollups = {(rollup.session_id, rollup.version): rollup for rollup in listing.sessions}
        for session in people.sessions:
            if (good := _is_good(session)) is not None:
                rollup = rollups.get((session.session_id, session.version))
                found_rollup = rollup or session.model_copy(update={"verdict": "unknown", "reason": ""})
                yield from session_examples(label(session, good), found_rollup, source, rules)


def _is_good(item: Rollup | ScoredInteraction) -> bool | None:
    return item.annotation.verdict == "good" if item.annotation and item.annotation.verdict != "unknown" else None
