"""Tells a webhook when scores drop or a new kind of failure appears."""
