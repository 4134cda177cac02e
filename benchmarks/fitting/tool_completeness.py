"""Fits the weights in steplens/evaluators/tool_completeness/passages.py, and validates them.

    python benchmarks/fitting/tool_completeness.py LABELS_FOLDER

The folder holds `tool_results.jsonl.gz`: questions and passages from CLAPNQ and MTRAG (IBM, Apache-2.0).
"""

import gzip
import json
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold

from steplens.evaluators.tool_completeness import questions
from steplens.evaluators.tool_completeness.passages import Signals, is_prose, measure
from steplens.ingest.chat import split_chat
from steplens.ingest.messages import read_message
from steplens.ingest.tools import read_tools

FALSE_ALARMS = 0.04
"""The bias puts this share of the answering passages under 0.5."""


def examples(folder: Path) -> list[tuple[Signals, int, str, str]]:
    found = []
    with gzip.open(folder / "tool_results.jsonl.gz", "rt", encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            steps, _ = split_chat(map(read_message, record["messages"]), read_tools(record["tools"]))
            for step in steps:
                label = record["labels"]["messages"].get(str(step.message_index))
                if label is not None and questions(step) and is_prose(result := step.tool_response or ""):
                    found.append((measure(questions(step), result)[0], label, record["task"], record["domain"]))
    return found


def fit(signals: NDArray[np.float64], labels: NDArray[np.int_], sources: NDArray[np.str_]) -> NDArray[np.float64]:
    """Each source gets an intercept of its own, which is dropped, so that class balance teaches nothing."""
    intercepts = sources[:, None] == np.unique(sources)
    model = LogisticRegression().fit(np.hstack([signals, intercepts]), labels)
    return np.asarray(model.coef_[0, : signals.shape[1]])


def main(folder: Path) -> None:
    signals, labels, tasks, domains = map(np.array, zip(*examples(folder), strict=True))
    sources = np.array([domain.partition("_")[0] for domain in domains])
    by_task = np.zeros(len(labels))
    for train, test in GroupKFold(5).split(signals, labels, tasks):
        weights = fit(signals[train], labels[train], sources[train])
        by_task[test] = (signals[test] - signals[train].mean(axis=0)) @ weights
    for source in np.unique(sources):
        own = sources == source
        left_out = signals[own] @ fit(signals[~own], labels[~own], sources[~own])
        print(
            f"{source} ({own.sum()} results): AUROC {roc_auc_score(labels[own], by_task[own]):.3f} by task,"
            f" {roc_auc_score(labels[own], left_out):.3f} when left out of the fit"
        )
    weights = fit(signals, labels, sources).round(1)
    bias = -np.quantile(signals[labels == 1] @ weights, FALSE_ALARMS)
    print(f"WEIGHTS, BIAS = {Signals(*weights.tolist())}, {bias:.1f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
