"""Whether retrieved prose answers a question."""

import math
import re
from typing import NamedTuple

import numpy as np

from steplens.evaluators.embeddings import MAX_WORDS, embed
from steplens.evaluators.text import content_sequence, has_digit, numbers, words

_BLOCK = 8
_MENTIONS = 3
_WANTS_NUMBER = re.compile(
    r"\bhow (?:many|much|old|tall|far|high|big)\b|\b(?:what|which) (?:year|date|percent\w*)\b", re.I
)


class Signals(NamedTuple):
    depth: float
    """How closely each word of the question is met by the three words of the text most like it."""
    focus: float
    """How close the best passage, of 16 content words, is to the question in meaning."""


WEIGHTS, BIAS = Signals(depth=5.3, focus=4.5), -4.6
"""A logistic regression, from benchmarks/fitting/tool_completeness.py."""


def is_prose(text: str) -> bool:
    total, content = len(words(text)), len(content_sequence(text))
    return content >= 2 * _BLOCK and total - content > 0.12 * total


def measure(question: str, text: str) -> Signals:
    """The question needs a content word, and the text has to be prose."""
    asked = tuple(dict.fromkeys(content_sequence(question)))[-40:]
    asked_rows, asked_weights = embed(asked)
    rows, weights = embed(_most_promising(content_sequence(text), asked))
    alike = asked_rows @ rows.T
    alike.sort()
    depth = float(asked_weights @ alike[:, -_MENTIONS:].sum(axis=1)) / (_MENTIONS * sum(asked_weights.tolist()))

    count = len(rows) // _BLOCK
    whole = count * _BLOCK
    blocks = (weights[:whole].reshape(count, 1, _BLOCK) @ rows[:whole].reshape(count, _BLOCK, -1))[:, 0]
    blocks[-1] += weights[whole:] @ rows[whole:]
    passages = blocks[1:] + blocks[:-1]
    sought = asked_weights @ asked_rows
    cosines = (passages @ sought) / np.sqrt(np.vecdot(passages, passages))
    return Signals(depth, max(cosines.tolist()) / math.sqrt(sought @ sought))


def _most_promising(sequence: tuple[str, ...], asked: tuple[str, ...]) -> tuple[str, ...]:
    """Of a long text, the stretches that hold most of the question's words."""
    if len(sequence) <= MAX_WORDS:
        return sequence
    size, wanted = 4 * _BLOCK, frozenset(asked)
    starts = sorted(range(0, len(sequence), size), key=lambda at: -len(wanted.intersection(sequence[at : at + size])))
    return tuple(word for at in sorted(starts[: MAX_WORDS // size]) for word in sequence[at : at + size])


def answer_odds(signals: Signals) -> float:
    """The log-odds that the text answers the question, with even odds at the point where few answers fall below."""
    return BIAS + WEIGHTS.depth * signals.depth + WEIGHTS.focus * signals.focus


def lacks_figure(question: str, text: str) -> bool:
    """Whether the question asks for a number or a year and the text holds none."""
    return bool(_WANTS_NUMBER.search(question[:500])) and not has_digit(text) and not numbers(text)
