"""Waiting for what another thread or process does."""

import time


def until(condition):
    """Returns the condition's first true value. The deadline only ends a test that would hang."""
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found
