"""Converts what the Deepchecks client sends into steplens' own records."""
