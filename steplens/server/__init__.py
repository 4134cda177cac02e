"""Puts the store, the pipeline, the API and the UI together in one process."""
