"""The server's side: sends jobs to the workers, and waits for their rows."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

from dramatiq import Message

from steplens.pipeline import blame
from steplens.pipeline.blame import Lost, Pending
from steplens.pipeline.derive import Job
from steplens.pipeline.remote.connection import ACTOR, QUEUE, Connection, reaching_redis
from steplens.pipeline.remote.wire import read_rows, write_job
from steplens.schemas.errors import Unavailable
from steplens.storage.rows import Rows

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_MOST_DOUBLINGS = 2


@dataclass(slots=True)
class _Sent:
    job: Job
    times: int = 0
    """Since a worker was last seen with it."""
    again_at: float = 0


class RemoteWorkers:
    """A job is lost when the worker that took it falls silent. One that no worker took is sent again, for ever."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._redis = connection.redis
        self._sent: dict[str, _Sent] = {}
        self._checked_at = 0.0
        self._is_closed = False

    def submit(self, job: Job) -> Pending:
        return blame.submit(self, job)

    def forget(self) -> None:
        with suppress(Unavailable):
            self.isolate()

    def close(self) -> None:
        self._is_closed = True

    def start(self, job: Job) -> Pending:
        job_id = uuid4().hex
        self._sent[job_id] = _Sent(job)
        with reaching_redis():
            self._send(job_id)
        return partial(self._rows, job_id)

    def isolate(self) -> None:
        with reaching_redis():
            self._withdraw(*self._sent)

    def _withdraw(self, *job_ids: str) -> None:
        for job_id in job_ids:
            del self._sent[job_id]
        if job_ids:
            self._redis.delete(*(key for job_id in job_ids for key in self._connection.keys(job_id)))

    def _send(self, job_id: str) -> None:
        sent, connection = self._sent[job_id], self._connection
        self._redis.set(connection.keys(job_id).job, write_job(sent.job), px=connection.kept_ms)
        connection.broker.enqueue(Message(QUEUE, ACTOR, (job_id,), {}, {}))
        sent.again_at = time.monotonic() + connection.lease_ms / 1000 * 2 ** min(sent.times, _MOST_DOUBLINGS)
        sent.times += 1

    def _rows(self, job_id: str) -> list[Rows]:
        with reaching_redis():
            while not self._is_closed:
                if time.monotonic() - self._checked_at >= _POLL_SECONDS:
                    self._check_on_jobs()
                if job_id not in self._sent:
                    raise Lost("its worker died or hung")
                found: Any = self._redis.blpop([self._connection.keys(job_id).rows], _POLL_SECONDS)
                if found:
                    self._withdraw(job_id)
                    return read_rows(found[1])
        raise Unavailable("scoring is shutting down")

    def _check_on_jobs(self) -> None:
        self._checked_at, kept_ms = time.monotonic(), self._connection.kept_ms
        asking = self._redis.pipeline()
        for keys in map(self._connection.keys, self._sent):
            asking.pexpire(keys.job, kept_ms)
            asking.pttl(keys.taken)
            asking.pexpire(keys.rows, kept_ms)
        answers = iter(asking.execute())
        lost, untaken = [], []
        for job_id, sent in self._sent.items():
            is_kept, taken_for_ms, is_done = next(answers), next(answers), next(answers)
            if is_done or taken_for_ms > kept_ms - self._connection.lease_ms:
                sent.times, sent.again_at = 0, 0
            elif taken_for_ms >= 0:
                lost.append(job_id)
            elif not is_kept or sent.again_at <= self._checked_at:
                untaken.append(job_id)
        if lost:
            log.warning("a worker fell silent with %d of the jobs", len(lost))
        self._withdraw(*lost)
        if untaken:
            log.warning("no worker has %d of the jobs, so they are sent again (queue %s)", len(untaken), QUEUE)
        for job_id in untaken:
            self._send(job_id)
