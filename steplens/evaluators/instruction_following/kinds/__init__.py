"""The kinds of instruction. Each module adds its rules when it is imported."""

from steplens.evaluators.instruction_following.kinds import (  # noqa: F401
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
