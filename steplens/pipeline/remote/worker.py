"""The worker's side. It needs only Redis: a job brings its records, and the server stores the rows."""

import logging
import queue
import threading
from contextlib import suppress
from typing import Any

import dramatiq

from steplens.pipeline.pool import ProcessPool
from steplens.pipeline.remote.connection import ACTOR, QUEUE, Connection, JobKeys, reaching_redis
from steplens.pipeline.remote.wire import read_job, write_rows
from steplens.schemas.errors import Unavailable

log = logging.getLogger(__name__)

_IDLE_POLL_MS = 100


class Worker:
    """Each job gets a process to itself, so this one lives to tell when a session kills that."""

    def __init__(self, connection: Connection, processes: int) -> None:
        self._connection = connection
        self._redis = connection.redis
        self._pools = [ProcessPool(1) for _ in range(processes)]
        self._idle: queue.LifoQueue[ProcessPool] = queue.LifoQueue()
        for pool in self._pools:
            self._idle.put(pool)
        self._taken: set[str] = set()

    def run(self, stopping: threading.Event) -> None:
        broker = self._connection.broker
        with reaching_redis():
            self._redis.ping()
        dramatiq.actor(actor_name=ACTOR, queue_name=QUEUE, broker=broker)(self._take)
        consumer = dramatiq.Worker(broker, worker_threads=len(self._pools), worker_timeout=_IDLE_POLL_MS)
        consumer.start()
        log.info("waiting for jobs on the queue %s, with up to %d processes", QUEUE, len(self._pools))
        try:
            while not stopping.wait(self._connection.lease_ms / 3000):
                self._renew()
        finally:
            consumer.stop(self._connection.lease_ms // 2)
            unfinished = list(self._taken)
            for pool in self._pools:
                pool.close()
            # They are handed back, or this worker would seem to have died of them.
            with suppress(Unavailable), reaching_redis():
                for key in unfinished:
                    self._redis.delete(key)

    def _take(self, job_id: str) -> None:
        pool = self._idle.get()
        try:
            pool.prove()
            with reaching_redis():
                self._derive(self._connection.keys(job_id), pool)
        except Unavailable as error:
            log.warning("a job is left for the server to send again: %s", error)
        finally:
            self._idle.put(pool)

    def _derive(self, keys: JobKeys, pool: ProcessPool) -> None:
        text: Any = self._redis.get(keys.job)
        # A job's message can come more than once.
        if text is None or not self._redis.set(keys.taken, 1, nx=True, px=self._connection.kept_ms):
            return
        self._taken.add(keys.taken)
        handing_in = self._redis.pipeline()
        try:
            handing_in.rpush(keys.rows, write_rows(pool.submit(read_job(text))()))
            handing_in.pexpire(keys.rows, self._connection.kept_ms)
            handing_in.delete(keys.job)
        finally:
            self._taken.discard(keys.taken)
            handing_in.delete(keys.taken)
            handing_in.execute()

    def _renew(self) -> None:
        try:
            with reaching_redis():
                for key in list(self._taken):
                    self._redis.pexpire(key, self._connection.kept_ms)
        except Unavailable as error:
            log.warning("%s", error)
