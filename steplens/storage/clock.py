"""Revision numbers."""

import secrets
import threading
import time


class Clock:
    """Unix nanoseconds that never repeat or go back, even when the system's clock does."""

    def __init__(self, after: int = 0) -> None:
        self._last = after
        self._lock = threading.Lock()

    def take(self, count: int = 1) -> int:
        """The first of `count` consecutive numbers."""
        with self._lock:
            # Some clocks tick in microseconds; the jitter keeps two processes from taking the same number.
            first = max(time.time_ns() + secrets.randbelow(1000), self._last + 1)
            self._last = first + count - 1
            return first
