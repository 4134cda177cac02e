"""How often the gate fails two equal agents, and how often it finds a drop of 10 points, by seeded simulation.

python -m benchmarks.gate_power [--trials 2000]
"""

import argparse
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from benchmarks.measuring import print_table
from steplens.experiments.gate.decision import decide, differences
from steplens.experiments.gate.samples import Measure, Sample
from steplens.experiments.gate.statistics import Floats
from steplens.schemas.comparison import Decision, GateOptions

SIZES = (20, 100, 500)
DROP = 0.1
MEAN = 0.8

Draw = Callable[[Generator, Floats, float], Floats]
"""Scores for cases of a given ease, with their mean lowered by a drop."""


def fixed(random: Generator, ease: Floats, drop: float) -> Floats:
    """The agent is deterministic, and a drop breaks some of the cases that it got right."""
    return ((ease > np.quantile(ease, 1 - MEAN)) & (random.random(len(ease)) >= drop / MEAN)).astype(float)


def binary(random: Generator, ease: Floats, drop: float) -> Floats:
    return (random.random(len(ease)) < ease * (1 - drop / MEAN)).astype(float)


def continuous(random: Generator, ease: Floats, drop: float) -> Floats:
    mean = (0.4 + ease / 2) - drop
    return random.beta(10 * mean, 10 * (1 - mean))


def skewed(random: Generator, ease: Floats, drop: float) -> Floats:
    """Near 1, but for rare collapses to 0. A drop makes those more frequent."""
    collapses = random.random(len(ease)) < (1 - ease) / 4 + drop / 0.95
    return np.where(collapses, 0, random.beta(19, 1, len(ease)))


@dataclass
class Scenario:
    name: str
    draw: Draw
    repetitions: tuple[int, int] = (1, 1)
    scores: int = 1
    paired: bool = True
    baseline_share: float = 1

    def decision(self, random: Generator, cases: int, drop: float) -> Decision:
        measures = [self._measure(random, str(n), cases, drop if n == 0 else 0) for n in range(self.scores)]
        return decide(differences(measures, GateOptions(), paired=self.paired))[0]

    def _measure(self, random: Generator, name: str, cases: int, drop: float) -> Measure:
        # With this spread of ease, two binary outcomes of one case have a correlation of 0.5.
        ease = random.beta(MEAN, 1 - MEAN, cases)
        other = ease if self.paired else random.beta(MEAN, 1 - MEAN, round(cases / self.baseline_share))
        before, after = self.repetitions
        return Measure(name, self._sample(random, ease, before, 0), self._sample(random, other, after, drop))

    def _sample(self, random: Generator, ease: Floats, repetitions: int, drop: float) -> Sample:
        cases = np.repeat(np.arange(len(ease)), repetitions)
        values = self.draw(random, ease[cases], drop)
        # Half of the repetitions repeat the run's first answer to the case, as with a cache or a low temperature.
        return Sample(cases, np.where(random.random(len(cases)) < 0.5, values[cases * repetitions], values))


SCENARIOS = [
    Scenario("Pass or fail, deterministic agent", fixed),
    Scenario("Pass or fail, noisy agent", binary),
    Scenario("The same, 5 repetitions", binary, repetitions=(5, 5)),
    Scenario("The same, 1 repetition against 5", binary, repetitions=(1, 5)),
    Scenario("Continuous", continuous),
    Scenario("Continuous, one of 5 scores drops", continuous, scores=5),
    Scenario("Skewed", skewed),
    Scenario("Pass or fail, unpaired", binary, paired=False),
    Scenario("Skewed, unpaired, candidate 10 times as large", skewed, paired=False, baseline_share=0.1),
]


def rates(scenario: Scenario, cases: int, drop: float, trials: int) -> dict[Decision, float]:
    random = np.random.default_rng([cases, round(drop * 100)])
    counts = Counter(scenario.decision(random, cases, drop) for _ in range(trials))
    return {decision: counts[decision] / trials for decision in ("pass", "fail", "inconclusive")}


def cells(scenario: Scenario, trials: int) -> list[str]:
    by_drop = [[rates(scenario, cases, drop, trials) for cases in SIZES] for drop in (DROP, 0)]
    return [
        " / ".join(f"{100 * rate[decision]:.1f}" for rate in by_size)
        for by_size in by_drop
        for decision in ("fail", "pass")
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    title = f"Percent of {trials:,} trials, at {' / '.join(map(str, SIZES))} cases"
    headers = ("Scores", "Drop: fail (power)", "Drop: pass", "Equal: fail", "Equal: pass")
    print_table(title, headers, ([scenario.name, *cells(scenario, trials)] for scenario in SCENARIOS))


if __name__ == "__main__":
    main()
