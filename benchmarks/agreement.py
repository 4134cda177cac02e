"""The table of docs/agreement.md: `python -m benchmarks.agreement FOLDER`, for a folder of labelled files."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import print_table
from steplens.calibration.agreement import Agreement, measure
from steplens.calibration.files import file_examples
from steplens.schemas.scores import ScoringRules


def _rows(found: list[Agreement]) -> Iterator[list[object]]:
    for each in found:
        if each.subset == "all" and len({other.domain for other in found if other.dataset == each.dataset}) <= 2:
            continue  # it repeats the row of its one domain
        low, high = each.auroc_interval or (None, None)
        figures = (
            each.pair_accuracy,
            each.length_auroc,
            each.kappa,
            each.precision,
            each.recall,
            each.false_alarm_rate,
        )
        yield [
            f"{Path(each.dataset).name.partition('.')[0]}: {each.domain or each.subset}",
            f"{each.level}, {each.property}",
            f"{each.good} / {each.bad}",
            None if each.auroc is None or low is None else f"{each.auroc:.2f} ({low:.2f}–{high:.2f})",
            *(None if figure is None else f"{figure:.2f}" for figure in figures),
        ]


if __name__ == "__main__":
    files = sorted(Path(sys.argv[1]).glob("*.jsonl*"))
    examples = [example for path in files for example in file_examples(path, ScoringRules())]
    headers = [
        "Data",
        "Score",
        "Good / bad",
        "AUROC (95%)",
        "Pairs",
        "Length",
        "Kappa",
        "Precision",
        "Recall",
        "Alarms",
    ]
    print_table("Agreement", headers, _rows(measure(examples)))
