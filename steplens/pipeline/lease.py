"""Gives a job to one process at a time, and to another when that one falls silent."""

import logging
import math
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol
from uuid import uuid4

from steplens.pipeline.loop import Loop
from steplens.schemas.errors import Unavailable
from steplens.settings import Settings
from steplens.storage.claims import StoredClaims
from steplens.storage.database import Database
lazy from steplens.pipeline.remote.claims import RedisClaims
lazy from steplens.pipeline.remote.connection import Connection

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5


class Claims(Protocol):
    def claim(self, name: str, holder: str, seconds: float) -> bool:
        """Take or renew the name, unless another has it."""

    def is_taken(self, name: str, besides: str) -> bool: ...

    def release(self, name: str, holder: str) -> None: ...


class Superseded(Exception):
    """Someone else has had the lease, so what was read under it may be out of date."""


class Lease:
    """With no claims there is no other process, and it is always held."""

    def __init__(self, name: str, claims: Claims | None, seconds: float) -> None:
        self.term = 0
        """Changes whenever someone else may have acted."""
        self._name, self._request, self._holder = name, f"{name}:request", uuid4().hex
        self._claims = claims
        self._seconds = seconds
        self._held_until = -math.inf if claims else math.inf
        self._is_requested = False
        self._in_use = threading.Lock()
        self._loop = Loop(f"keeping the {name}'s lease", self._keep, _TICK_SECONDS + seconds / 10)

    @property
    def is_held(self) -> bool:
        return time.monotonic() < self._held_until

    def has_lasted(self, term: int) -> bool:
        return self.is_held and self.term == term

    def start(self) -> None:
        if self._claims:
            self._loop.start()

    def stop(self) -> None:
        self._loop.stop()
        if self._claims:
            with suppress(Unavailable):
                self._hand_on(self._claims)

    @contextmanager
    def within(self, term: int) -> Iterator[None]:
        """Keep the lease from being handed on meanwhile."""
        with self._in_use:
            if not self.has_lasted(term):
                raise Superseded
            yield

    @contextmanager
    def seized(self) -> Iterator[None]:
        """End the present term, in whichever process it runs, and hold the lease meanwhile."""
        with self._in_use:
            deadline, self._is_requested = time.monotonic() + 4 * self._seconds, True
            try:
                while not self.is_held:
                    if time.monotonic() > deadline or self._loop.stopping.wait(_TICK_SECONDS / 10):
                        raise Unavailable(f"the {self._name} could not be paused")
            finally:
                self._is_requested = False
            term = self.term
            try:
                yield
                if not self.has_lasted(term):
                    raise Unavailable(f"the {self._name} could not be kept paused")
            finally:
                self.term += 1

    def _keep(self) -> float:
        if self._claims:
            self._tick(self._claims)
        # Claimants that met, and both stepped back, must not meet again.
        return _TICK_SECONDS * random.uniform(0.5, 1)

    def _tick(self, claims: Claims) -> None:
        if self._is_requested and not self.is_held:
            claims.claim(self._request, self._holder, self._seconds)
        elif claims.is_taken(self._request, besides=self._holder):
            self._hand_on(claims)
            if not self.is_held:
                return
        now = time.monotonic()
        if self._held_until - now > self._seconds / 2:
            return
        if not claims.claim(self._name, self._holder, self._seconds):
            self._held_until = -math.inf
            return
        if is_new := not self.is_held:
            self.term += 1
        # The last third is left for writes that are under way, and for clocks that differ.
        self._held_until = now + self._seconds * 2 / 3
        if is_new:
            log.info("this process is now the %s", self._name)
            claims.release(self._request, self._holder)

    def _hand_on(self, claims: Claims) -> None:
        if self.is_held and self._in_use.acquire(timeout=_TICK_SECONDS / 2):
            self._held_until = -math.inf
            self._in_use.release()
            claims.release(self._name, self._holder)


def lease_on(name: str, database: Database, settings: Settings) -> Lease:
    if database.directory:
        return Lease(name, None, settings.lease_seconds)
    if not settings.redis_url:
        return Lease(name, StoredClaims(database), settings.lease_seconds)
    return Lease(name, RedisClaims(Connection(settings)), settings.lease_seconds)
