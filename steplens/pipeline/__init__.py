"""Finds owed work and drives it through ingest, evaluators and storage."""
