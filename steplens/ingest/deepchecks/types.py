"""Deepchecks' interaction types, which its client and its files both name."""

from steplens.schemas.session import InteractionType

BUILT_IN_TYPES = (
    *("Q&A", "Other", "Summarization", "Classification", "Generation", "Feature Extraction", "Retrieval"),
    *("Chat", "Chain", "Root", "LLM", "Agent", "Tool", "Tool Use"),
)
"""A type's place, from 1, is its id."""


def type_of(name: str) -> InteractionType:
    return "tool_use" if name.lower() in ("tool use", "tool") else "generation"
