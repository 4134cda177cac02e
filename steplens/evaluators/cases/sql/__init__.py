"""Scores a query by running it beside the reference query and comparing the two tables."""
