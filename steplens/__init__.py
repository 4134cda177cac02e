"""Find the step at which an agent session went wrong."""

from importlib import import_module
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from steplens.sdk.client import Client
    from steplens.sdk.evaluations import evaluate, evaluate_async
    from steplens.sdk.sessions import Session, current_session, session
    from steplens.sdk.tools import tool
    from steplens.sdk.tracing import configure, flush
else:
    _MODULES = {
        "Client": "client",
        "Session": "sessions",
        "configure": "tracing",
        "current_session": "sessions",
        "evaluate": "evaluations",
        "evaluate_async": "evaluations",
        "flush": "tracing",
        "session": "sessions",
        "tool": "tools",
    }

    def __getattr__(name: str) -> object:
        """Each name is loaded when first used, so that no program pays for the parts that it leaves alone."""
        if name not in _MODULES:
            raise AttributeError(f"module 'steplens' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"steplens.sdk.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
