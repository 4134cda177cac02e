"""Runs the LLM judge over stored sessions, and says where each of them stands."""
