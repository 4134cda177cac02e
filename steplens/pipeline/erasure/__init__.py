"""Deletes sessions and projects, and enforces retention."""
