"""Measures how well scores agree with labels, and fits thresholds to them. It does no I/O but reading a file."""
