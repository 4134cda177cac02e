"""The worker's side. It needs only Redis: a job brings its records, and the server stores the rows."""

import logging
import queue
import threading
from typing import Any

import dramatiq

from steplens.pipeline.pool import ProcessPool
from steplens.pipeline.remote.connection import ACTOR, QUEUE, Connection, JobKeys, reaching_redis
from steplens.pipeline.remote.wire import read_job, write_rows
from steplens.schemas.errors import Unavailable

log = logging.getLogger(__name__)

_IDLE_POLL_MS = 100
_SHUTDOWN_MS = 10_000


class Worker:
    """Each job gets a process to itself, so this one lives to tell when a session kills that."""

    def __init__(self, connection: Connection, processes: int) -> None:
        self._connection = connection
        self._redis = connection.redis
        self._pools = [ProcessPool(1) for _ in range(processes)]
        self._idle: queue.LifoQueue[ProcessPool] = queue.LifoQueue()
        for pool in self._pools:
            self._idle.put(pool)
        self._running: set[str] = set()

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
            consumer.stop(_SHUTDOWN_MS)
            for pool in self._pools:
                pool.close()

    def _take(self, job_id: str) -> None:
        keys = self._connection.keys(job_id)
        try:
            with reaching_redis():
                # A job's message can come more than once.
                if self._redis.set(keys.running, 1, nx=True, px=self._connection.lease_ms):
                    self._derive(keys)
                    self._redis.delete(keys.running)
        except Unavailable as error:
            log.warning("a job is left for the server to send again: %s", error)

    def _derive(self, keys: JobKeys) -> None:
        text: Any = self._redis.get(keys.job)
        if text is None:
            return
        pool = self._idle.get()
        self._running.add(keys.running)
        try:
            results = pool.submit(read_job(text))()
        finally:
            self._running.discard(keys.running)
            self._idle.put(pool)
        handing_in = self._redis.pipeline()
        handing_in.rpush(keys.rows, write_rows(results))
        handing_in.pexpire(keys.rows, self._connection.kept_ms)
        handing_in.delete(keys.job)
        handing_in.execute()

    def _renew(self) -> None:
        try:
            with reaching_redis():
                for key in list(self._running):
                    self._redis.pexpire(key, self._connection.lease_ms)
        except Unavailable as error:
            log.warning("%s", error)
