"""Finds the session that kills or hangs whatever scores it, so that it holds up no other."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

from steplens.pipeline.derive import Job, add_failure
from steplens.storage.rows import Rows

log = logging.getLogger(__name__)

Pending = Callable[[], list[Rows]]
"""Waits for the rows of a job."""


class Lost(Exception):
    """What had a job died or hung. A job that nothing took is not lost."""

    def __init__(self, cause: str, needed: int = 3) -> None:
        super().__init__(cause)
        self.needed = needed
        """How often in a row it must befall a session alone. Processes are killed for other reasons too."""


class Scorers(Protocol):
    def start(self, job: Job) -> Pending:
        """Waiting for it can raise Lost."""

    def isolate(self) -> None:
        """Give up all jobs, which are then lost, so that the next one can only be lost by its own doing."""


def submit(scorers: Scorers, job: Job) -> Pending:
    """Waiting for it never raises Lost."""
    first = scorers.start(job)

    def rows() -> list[Rows]:
        with suppress(Lost):
            return first()
        # Most lost jobs were bystanders. Isolating those would lose the next ones in turn, for as long as work came.
        with suppress(Lost):
            return scorers.start(job)()
        return _in_halves(scorers, job)

    return rows


def _in_halves(scorers: Scorers, job: Job) -> list[Rows]:
    middle = len(job.groups) // 2
    halves = filter(None, (job.groups[:middle], job.groups[middle:]))
    return [rows for groups in halves for rows in _alone(scorers, replace(job, groups=groups))]


def _alone(scorers: Scorers, job: Job, times: int = 1) -> list[Rows]:
    scorers.isolate()
    try:
        return scorers.start(job)()
    except Lost as error:
        lost = error
    if len(job.groups) > 1:
        return _in_halves(scorers, job)
    if times < lost.needed:
        return _alone(scorers, job, times + 1)
    log.error("could not derive %s: %s", job.groups[0][0].key, lost)
    rows = Rows(job.derived_at)
    add_failure(rows, job.groups[0], str(lost))
    return [rows]
