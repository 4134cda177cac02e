"""Assembles sessions from spans and log records, in any instrumentation's dialect."""
