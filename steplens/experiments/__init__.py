"""Evaluation sets, the agents under test, runs, and the release gate."""
