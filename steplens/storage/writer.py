"""Lets concurrent requests share one synced insert."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from steplens.schemas.errors import Unavailable
from steplens.schemas.records import Record
from steplens.storage.records import Records

_INSERT_BYTES = 16 * 2**20
_QUEUE_BYTES = 128 * 2**20
_ROW_BYTES = 200


@dataclass(slots=True)
class _Write:
    records: Sequence[Record]
    size: int
    done: Future[None] = field(default_factory=Future)


class Writer:
    """One thread inserts whatever queued up during its last insert, so a lone request never waits for company."""

    def __init__(self, records: Records, mask: Callable[[Record], Record]) -> None:
        self.listeners: list[Callable[[], None]] = []
        """Called after each insert."""
        self._records = records
        self._mask = mask
        self._queue: deque[_Write] = deque()
        self._queued_bytes = 0
        self._latest: Future[None] | None = None
        self._changed = threading.Condition()
        self._closing = False
        self._thread = threading.Thread(target=self._run, name="writer", daemon=True)
        self._thread.start()

    def submit(self, records: Sequence[Record]) -> Future[None]:
        """The future completes once the records are masked and on disk. Both happen in the writer's thread."""
        write = _Write(records, sum(len(record.payload) + _ROW_BYTES for record in records))
        write.done.set_running_or_notify_cancel()  # a client that hangs up cannot cancel a shared insert
        if not records:
            write.done.set_result(None)
            return write.done
        with self._changed:
            if self._closing:
                raise Unavailable("the server is shutting down")
            if self._queue and self._queued_bytes + write.size > _QUEUE_BYTES:
                raise Unavailable("the server is overloaded")
            self._queue.append(write)
            self._latest = write.done
            self._queued_bytes += write.size
            self._changed.notify()
        return write.done

    def flush(self) -> None:
        """Wait until all that was submitted so far is stored or has failed."""
        if self._latest:
            self._latest.exception()

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while writes := self._next_group():
            writes[:] = filter(self._masked, writes)
            if writes:
                self._insert(writes)
            writes.clear()

    def _masked(self, write: _Write) -> bool:
        """A write that cannot be masked fails alone, and is never stored as it is."""
        try:
            write.records = list(map(self._mask, write.records))
        except Exception as error:
            write.done.set_exception(error)
        return not write.done.done()

    def _insert(self, writes: Sequence[_Write]) -> None:
        try:
            self._records.append([record for write in writes for record in write.records])
        except Exception as error:
            for write in writes:
                write.done.set_exception(error)
        else:
            for write in writes:
                write.done.set_result(None)
            for listener in self.listeners:
                listener()

    def _next_group(self) -> list[_Write]:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closing)
            writes, size = [], 0
            while self._queue and size < _INSERT_BYTES:
                writes.append(self._queue.popleft())
                size += writes[-1].size
            self._queued_bytes -= size
            return writes
