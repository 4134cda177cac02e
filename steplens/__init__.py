"""Find the step at which an agent session went wrong."""

lazy from steplens.sdk.client import Client
lazy from steplens.sdk.evaluations import evaluate, evaluate_async
lazy from steplens.sdk.sessions import Session, current_session, session
lazy from steplens.sdk.tools import tool
lazy from steplens.sdk.tracing import configure, flush

__all__ = [
    "Client",
    "Session",
    "configure",
    "current_session",
    "evaluate",
    "evaluate_async",
    "flush",
    "session",
    "tool",
]
