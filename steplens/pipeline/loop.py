"""Background work that goes on, whatever fails, until it is stopped."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from steplens.schemas.errors import Unavailable

log = logging.getLogger(__name__)


class Loop:
    """A thread that takes turns. Each turn returns the seconds to wait before the next, unless it is woken."""

    def __init__(self, name: str, turn: Callable[[], float], retry_seconds: float) -> None:
        self.stopping = threading.Event()
        self.woken = threading.Event()
        self._turn, self._retry_seconds = turn, retry_seconds
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self, timeout: float | None = None) -> None:
        self.stopping.set()
        self.woken.set()
        if self._thread.is_alive():
            self._thread.join(timeout)

    def _run(self) -> None:
        while not self.stopping.is_set():
            try:
                seconds = self._turn()
                if not self.stopping.is_set():
                    self.woken.wait(seconds)
            except Exception as error:
                is_expected = isinstance(error, Unavailable)
                if not (is_expected and self.stopping.is_set()):
                    log.error("%s will try again: %s", self._thread.name, error, exc_info=not is_expected)
                self.stopping.wait(self._retry_seconds)
            self.woken.clear()


class Background(Protocol):
    def start(self) -> None: ...

    def stop(self) -> None: ...


@contextmanager
def running(work: Background) -> Iterator[None]:
    work.start()
    try:
        yield
    finally:
        work.stop()
