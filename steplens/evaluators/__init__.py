"""Scores sessions. Knows no storage."""
