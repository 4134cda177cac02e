"""Agreement for each dataset, level, property, source and domain, and the worst disagreements."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from steplens.calibration.examples import OVERALL, Example, Level
from steplens.calibration.statistics import Confusion, auroc, auroc_interval, codes
from steplens.schemas.scores import Source, Verdict

Subset = Literal["all", "pairs", "domain"]


class Agreement(BaseModel):
    """Figures are over the scored examples only, and null where they are undefined."""

    dataset: str
    level: Level
    property: str
    source: Source
    subset: Subset
    domain: str | None = Field(description="Set when the subset is `domain`.")
    labelled: int
    scored: int
    coverage: float
    good: int
    bad: int
    tasks: int
    auroc: float | None
    auroc_interval: tuple[float, float] | None = Field(description="95%, by a bootstrap over tasks.")
    pairs: int
    pair_accuracy: float | None = Field(description="How often the better of a pair scores higher; a tie is half.")
    kappa: float | None
    precision: float | None
    recall: float | None
    false_alarm_rate: float | None
    length_auroc: float | None = Field(description="What length alone achieves, in the direction that suits it.")
    length_pair_accuracy: float | None
    length_prefers: Literal["shorter", "longer"] | None


class Disagreement(BaseModel):
    dataset: str
    session_id: str
    interaction_id: str | None
    property: str
    source: Source
    label: Verdict
    value: float
    reason: str


def measure(examples: Iterable[Example]) -> list[Agreement]:
    groups: dict[tuple[str, Level, bool, str, Source], list[Example]] = defaultdict(list)
    for each in examples:
        groups[each.label.dataset, each.level, each.property != OVERALL, each.property, each.source].append(each)
    rows = []
    for _, group in sorted(groups.items()):
        rows.append(_agreement(group, "all"))
        paired = [example for example in group if example.label.pair]
        if 0 < len(paired) < len(group):
            rows.append(_agreement(paired, "pairs"))
        domains: dict[str, list[Example]] = defaultdict(list)
        for example in group:
            domains[example.label.domain].append(example)
        rows += [_agreement(members, "domain", domain) for domain, members in sorted(domains.items()) if domain]
    return rows


def _agreement(group: Sequence[Example], subset: Subset, domain: str | None = None) -> Agreement:
    scored = [example for example in group if example.value is not None]
    good = np.array([example.label.good for example in scored], dtype=bool)
    values = np.array([example.value for example in scored], dtype=float)
    lengths = np.array([example.length for example in scored], dtype=float)
    tasks = codes([example.label.task for example in scored])
    confusion = Confusion.of(good, np.array([example.flagged for example in scored], dtype=bool))
    by_length = auroc(good, lengths)
    shorter = by_length is not None and by_length < 0.5
    lengths = -lengths if shorter else lengths
    members: dict[str, list[int]] = defaultdict(list)
    for place, example in enumerate(scored):
        if example.label.pair:
            members[example.label.pair].append(place)
    pairs = [places for places in members.values() if len(set(good[places])) == 2]
    accuracy, length_accuracy = (
        sum(auroc(good[places], signal[places]) or 0 for places in pairs) / len(pairs) if pairs else None
        for signal in (values, lengths)
    )
    return Agreement(
        dataset=group[0].label.dataset,
        level=group[0].level,
        property=group[0].property,
        source=group[0].source,
        subset=subset,
        domain=domain,
        labelled=len(group),
        scored=len(scored),
        coverage=len(scored) / len(group),
        good=int(good.sum()),
        bad=int((~good).sum()),
        tasks=len(set(tasks)),
        auroc=auroc(good, values),
        auroc_interval=auroc_interval(good, values, tasks),
        pairs=len(pairs),
        pair_accuracy=accuracy,
        kappa=confusion.kappa,
        precision=confusion.precision,
        recall=confusion.recall,
        false_alarm_rate=confusion.false_alarm_rate,
        length_auroc=auroc(good, lengths),
        length_pair_accuracy=length_accuracy,
        length_prefers=None if by_length is None else "shorter" if shorter else "longer",
    )


def worst_disagreements(examples: Iterable[Example], most: int) -> list[Disagreement]:
    """False alarms with the lowest values and misses with the highest, in turn, each message or session once."""
    wrong: dict[tuple[object, ...], Disagreement] = {}
    seen: set[tuple[object, ...]] = set()
    for example in sorted(examples, key=lambda example: example.property != OVERALL):
        label = example.label
        key = (label.dataset, label.session_id, example.interaction_id, example.source, label.good)
        if example.value is None or key in seen or (example.flagged_otherwise and not label.good):
            continue
        seen.add(key)
        if example.flagged == label.good:
            wrong[key] = Disagreement(
                dataset=label.dataset,
                session_id=label.session_id,
                interaction_id=example.interaction_id,
                property=example.property,
                source=example.source,
                label="good" if label.good else "bad",
                value=example.value,
                reason=example.reason,
            )
    false_alarms = sorted((each for each in wrong.values() if each.label == "good"), key=lambda each: each.value)
    misses = sorted((each for each in wrong.values() if each.label == "bad"), key=lambda each: -each.value)
    in_turn = sorted([*enumerate(false_alarms), *enumerate(misses)], key=lambda ranked: ranked[0])
    return [each for _, each in in_turn[:most]]
