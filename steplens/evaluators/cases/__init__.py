"""Scores what an agent made of an evaluation case against what the case expects."""

from steplens.evaluators.cases.scoring import score_case

__all__ = ["score_case"]
