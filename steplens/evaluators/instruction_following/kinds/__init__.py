"""The kinds of instruction. Each module adds its rules when it is imported."""

from steplens.evaluators.instruction_following.kinds import (
    choices,
    citations,
    counts,
    data,
    keywords,
    language,
    layout,
    lettering,
    positions,
    wordplay,
)
from steplens.evaluators.instruction_following.kinds.counts import topics_named

__all__ = [
    "choices",
    "citations",
    "counts",
    "data",
    "keywords",
    "language",
    "layout",
    "lettering",
    "positions",
    "topics_named",
    "wordplay",
]
