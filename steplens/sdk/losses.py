"""Tells the application's log what the SDK could not keep."""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("steplens")

# A deque needs no lock, so noting a loss is safe in any thread and after a fork.
_unreported: deque[tuple[str, int]] = deque()


def note_loss(what: str, count: int = 1) -> None:
    """`what` has `{}` in the place of the count."""
    _unreported.append((what, count))


def report_losses() -> None:
    """One warning for each kind of loss since the last report."""
    totals: dict[str, int] = {}
    try:
        while True:
            what, count = _unreported.popleft()
            totals[what] = totals.get(what, 0) + count
    except IndexError:
        for what, count in totals.items():
            log.warning("steplens %s", what.replace("{}", str(count), 1))


@contextmanager
def harmless() -> Iterator[None]:
    """Whatever goes wrong in logging must not reach the agent."""
    try:
        yield
    except Exception as error:
        log.debug("steplens could not log a call", exc_info=True)
        note_loss(f"dropped {{}} calls that could not be logged ({type(error).__name__})")
