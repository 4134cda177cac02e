"""The Python API for agents and scripts."""
