"""Whether retrieved prose answers a question."""

import math
import re
from typing import NamedTuple

import numpy as np

from steplens.evaluators.embeddings import MAX_WORDS, embed
from steplens.evaluators.text import content_sequence, has_digit, numbers, stem, words

_BLOCK = 8
_MENTIONS = 3
_HEADING = 8
_SAME_WORD = 0.8
_WANTS_NUMBER = re.compile(
    r"\bhow (?:many|much|old|tall|far|high|big)\b|\b(?:what|which) (?:year|date|percent\w*)\b", re.I
)


class Signals(NamedTuple):
    depth: float
    """How closely each word of the question is met by the three words of the text most like it."""
    focus: float
    """How close the best passage, of 16 content words, is to the question in meaning."""
    together: float
    """How much of the question one such passage covers."""
    detail: float
    """How well the question's words are met beyond those in the text's heading, which only name the subject."""


WEIGHTS, BIAS = Signals(depth=1.4, focus=1.9, together=1.9, detail=2.1), -3.7
"""A logistic regression, from benchmarks/fitting/tool_completeness.py."""


def is_prose(text: str) -> bool:
    total, content = len(words(text)), len(content_sequence(text))
    return content >= 2 * _BLOCK and total - content > 0.12 * total


def measure(questions: list[str], text: str) -> list[Signals]:
    """The signals of each question. A question needs a content word, and the text has to be prose."""
    asked = [tuple(dict.fromkeys(content_sequence(question)))[-40:] for question in questions]
    rows, weights = embed(_most_promising(content_sequence(text), frozenset().union(*asked)))
    count = len(rows) // _BLOCK
    whole = count * _BLOCK
    blocks = (weights[:whole].reshape(count, 1, _BLOCK) @ rows[:whole].reshape(count, _BLOCK, -1))[:, 0]
    blocks[-1] += weights[whole:] @ rows[whole:]
    passages = blocks[1:] + blocks[:-1]
    lengths = np.sqrt(np.vecdot(passages, passages))

    heading = set(map(stem, content_sequence(text[:300].lstrip().partition("\n")[0])[:_HEADING]))

    signals = []
    for question in asked:
        asked_rows, asked_weights = embed(question)
        shares = asked_weights / sum(asked_weights.tolist())
        sought = shares @ asked_rows
        focus = max((passages @ sought / lengths).tolist()) / math.sqrt(sought @ sought)
        alike = np.minimum(asked_rows @ rows.T / _SAME_WORD, 1)
        by_block = np.maximum.reduceat(alike, range(0, whole, _BLOCK), axis=1)
        together = max((shares @ np.maximum(by_block[:, 1:], by_block[:, :-1])).tolist())
        alike.sort()
        depth = float(shares @ alike[:, -_MENTIONS:].sum(axis=1)) / _MENTIONS
        beyond = [met for word, met in zip(question, alike[:, -1].tolist(), strict=True) if stem(word) not in heading]
        signals.append(Signals(depth, focus, together, sum(beyond) / len(beyond) if beyond else _SAME_WORD))
    return signals


def _most_promising(sequence: tuple[str, ...], wanted: frozenset[str]) -> tuple[str, ...]:
    """Of a long text, the stretches that hold most of the question's words."""
    if len(sequence) <= MAX_WORDS:
        return sequence
    size = 4 * _BLOCK
    starts = sorted(range(0, len(sequence), size), key=lambda at: -len(wanted.intersection(sequence[at : at + size])))
    return tuple(word for at in sorted(starts[: MAX_WORDS // size]) for word in sequence[at : at + size])


def answer_odds(signals: Signals) -> float:
    """The log-odds that the text answers the question, with even odds at the point where few answers fall below."""
    return BIAS + sum(weight * signal for weight, signal in zip(WEIGHTS, signals, strict=True))


def lacks_figure(question: str, text: str) -> bool:
    """Whether the question asks for a number or a year and the text holds none."""
    return bool(_WANTS_NUMBER.search(question[:500])) and not has_digit(text) and not numbers(text)
