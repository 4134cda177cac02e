"""Lets a burst of data be stored before it is scored."""

import threading
import time

from steplens.storage.records import Stored

_LOOK_SECONDS = 0.08
_BURST_BYTES = 3 * 2**19
"""In one look. That is about what two cores can score, so the backlog of a faster sender would grow in any case."""
_PATIENCE_SECONDS = 10
_STREAM_INSERTS, _GATHER_SECONDS = 3, 0.25
"""A round costs as much as a few hundred spans, so a stream of small requests is gathered into fewer of them."""


class Bursts:
    """A sender that is kept waiting fills its queue and drops spans, whereas late scores cost only time."""

    def __init__(self, stored: Stored, stopping: threading.Event) -> None:
        self._stored = stored
        self._stopping = stopping
        self._seen = stored.size
        self._seen_inserts = stored.inserts
        self._patient_until: float | None = None

    def wait_out(self) -> None:
        """A load that lasts is no burst, so this waits only so long until scoring has caught up again."""
        if self._stored.inserts - self._seen_inserts >= _STREAM_INSERTS:
            self._stopping.wait(_GATHER_SECONDS)
        while self._arrived() >= _BURST_BYTES:
            self._patient_until = self._patient_until or time.monotonic() + _PATIENCE_SECONDS
            if time.monotonic() > self._patient_until or self._stopping.wait(_LOOK_SECONDS):
                return

    def caught_up(self) -> None:
        self._patient_until = None

    def _arrived(self) -> int:
        before, self._seen = self._seen, self._stored.size
        self._seen_inserts = self._stored.inserts
        return self._seen - before
