"""Remembers the answers to queries until the rows behind them change."""

import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256

from cachetools import LRUCache

_MOST_BYTES = 32 * 2**20
_ENTRY_BYTES = 500


class Answers:
    """They are kept as bytes, which have a size, and which give each reader a copy of its own."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.forget()

    def recall[Answer](self, question: object, ask: Callable[[], Answer]) -> Answer:
        key = sha256(ascii(question).encode()).digest()
        with self._lock:
            known = self._known
            kept = known.get(key)
        if kept:
            answer: Answer = pickle.loads(kept)
            return answer
        answer = ask()
        kept = pickle.dumps(answer)
        # If the rows changed meanwhile, this goes to a cache that nobody reads any more.
        with self._lock, suppress(ValueError):  # one that is too large is not kept
            known[key] = kept
        return answer

    def forget(self) -> None:
        self._known: LRUCache[bytes, bytes] = LRUCache(_MOST_BYTES, lambda kept: len(kept) + _ENTRY_BYTES)
