"""Tells the application's log what the SDK could not keep."""

import logging
import os
import threading
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("steplens")

# A deque needs no lock, so noting a loss never holds the agent up.
_unreported: deque[tuple[str, int]] = deque()
_reporting = threading.RLock()


def note_loss(what: str, count: int = 1) -> None:
    """`what` has `{}` in the place of the count."""
    _unreported.append((what, count))


def report_losses() -> None:
    """One warning for each kind of loss since the last report."""
    # A flush or an exit has to wait for a report that the sending thread has begun.
    with _reporting:
        totals: Counter[str] = Counter()
        for _ in range(len(_unreported)):
            what, count = _unreported.popleft()
            totals[what] += count
        for what, count in totals.items():
            log.warning("steplens %s", what.replace("{}", str(count), 1))


def _forget_the_parent() -> None:
    global _reporting
    _reporting = threading.RLock()
    _unreported.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parent)


@contextmanager
def harmless() -> Iterator[None]:
    """Whatever goes wrong in logging must not reach the agent."""
    try:
        yield
    except Exception as error:
        log.debug("steplens could not log a call", exc_info=True)
        note_loss(f"dropped {{}} calls that could not be logged ({type(error).__name__})")
