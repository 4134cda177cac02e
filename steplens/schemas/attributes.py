"""The span attributes of steplens' own dialect, which the SDK and the evaluation runner write."""

SESSION_ID = "session.id"
INTERACTION = "steplens.interaction"
"""A LoggedInteraction as JSON, on a span that stands for exactly one interaction."""
VERSION = "steplens.version"
ENVIRONMENT = "steplens.environment"
METADATA = "steplens.metadata"
"""A JSON object."""
TOOLS = "steplens.tools"
"""A JSON array of tool definitions, on any span of the session."""
FALLBACK = "steplens.fallback"
"""A LoggedSession as JSON, on a root span.

Its interactions are used when the trace's other spans yield none, and its last reply when they end without one.
"""
