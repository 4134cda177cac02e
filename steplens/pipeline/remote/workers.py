"""The server's side: sends jobs to the workers, and again when one is lost."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

from dramatiq import Message

from steplens.pipeline.derive import Job
from steplens.pipeline.pool import Pending
from steplens.pipeline.remote.connection import ACTOR, QUEUE, Connection, reaching_redis
from steplens.pipeline.remote.wire import read_rows, write_job
from steplens.schemas.errors import Unavailable
from steplens.storage.rows import Rows

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_MOST_DOUBLINGS = 4


@dataclass(slots=True)
class _Sent:
    job: Job
    times: int = 0
    """Since a worker was last seen with it."""
    again_at: float = 0


class RemoteWorkers:
    """Only a living worker can blame a session. Silence, however long, just means that the job is sent again."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._redis = connection.redis
        self._sent: dict[str, _Sent] = {}
        self._checked_at = 0.0
        self._is_closed = False

    def submit(self, job: Job) -> Pending:
        job_id = uuid4().hex
        self._sent[job_id] = _Sent(job)
        with reaching_redis():
            self._send(job_id)
        return partial(self._results, job_id)

    def forget(self) -> None:
        sent, self._sent = self._sent, {}
        with suppress(Unavailable), reaching_redis():
            if keys := [key for job_id in sent for key in self._connection.keys(job_id)]:
                self._redis.delete(*keys)

    def close(self) -> None:
        self._is_closed = True

    def _send(self, job_id: str) -> None:
        sent, connection = self._sent[job_id], self._connection
        self._redis.set(connection.keys(job_id).job, write_job(sent.job), px=connection.kept_ms)
        connection.broker.enqueue(Message(QUEUE, ACTOR, (job_id,), {}, {}))
        sent.again_at = time.monotonic() + connection.lease_ms / 1000 * 2 ** min(sent.times, _MOST_DOUBLINGS)
        sent.times += 1

    def _results(self, job_id: str) -> list[Rows]:
        keys = self._connection.keys(job_id)
        with reaching_redis():
            while not self._is_closed:
                if time.monotonic() - self._checked_at >= _POLL_SECONDS:
                    self._send_lost()
                found: Any = self._redis.blpop([keys.rows], _POLL_SECONDS)
                if found:
                    del self._sent[job_id]
                    self._redis.delete(*keys)
                    return read_rows(found[1])
        raise Unavailable("scoring is shutting down")

    def _send_lost(self) -> None:
        self._checked_at, kept_ms = time.monotonic(), self._connection.kept_ms
        asking = self._redis.pipeline()
        for keys in map(self._connection.keys, self._sent):
            asking.pexpire(keys.job, kept_ms)
            asking.exists(keys.running)
            asking.pexpire(keys.rows, kept_ms)
        answers = iter(asking.execute())
        lost = []
        for job_id, sent in self._sent.items():
            is_kept, is_running, is_done = next(answers), next(answers), next(answers)
            if is_running or is_done:
                sent.times, sent.again_at = 0, 0
            elif not is_kept or sent.again_at <= self._checked_at:
                lost.append(job_id)
        if lost:
            log.warning("no worker has %d of the jobs, so they are sent again (queue %s)", len(lost), QUEUE)
        for job_id in lost:
            self._send(job_id)
