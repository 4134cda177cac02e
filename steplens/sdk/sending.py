"""Sends finished spans in the background.

OpenTelemetry's batch processor bounds its queue by count and not by size, gives a batch up in a short outage, and
flushes with no time limit. Its exporter would also send along the headers that are meant for another backend.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from itertools import islice

import httpx
from opentelemetry import context
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from steplens.sdk.losses import log, note_loss, report_losses

MAX_QUEUED_CHARACTERS = 64 * 2**20
_SPAN_CHARACTERS = 2000  # about what a span takes in memory besides its texts
_BATCH_SPANS = 512
_BATCH_CHARACTERS = 4 * 2**20
_GATHER_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 8.0
_RETRYABLE = (408, 429, 502, 503, 504)


class Sender(SpanProcessor):
    """A span stays in the queue until the server has stored or refused it."""

    def __init__(self, url: str, headers: Mapping[str, str], on_start: Callable[[], object]) -> None:
        self._url, self._on_start = url, on_start
        self._headers = {**headers, "content-type": "application/x-protobuf"}
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self.settled = 0
        """How many spans have left the queue."""
        self._queue: deque[tuple[ReadableSpan, int]] = deque()
        self._size = 0
        self._has_dropped = self._is_failing = self._is_running = self._is_closed = False
        self._changed, self._hurry = threading.Condition(), threading.Event()
        self._http: httpx.Client | None = None

    def on_end(self, span: ReadableSpan) -> None:
        size = _SPAN_CHARACTERS + sum(len(value) for value in (span.attributes or {}).values() if type(value) is str)
        if self._is_closed:
            self._drop(1, "the program was already ending")
            return report_losses()
        with self._changed:
            if self._size + size > MAX_QUEUED_CHARACTERS:
                return self._drop(1, "the queue was full")
            self._queue.append((span, size))
            self._size += size
            if len(self._queue) == 1:
                self._changed.notify_all()
            if not self._is_running:
                self._is_running = True
                self._on_start()
                threading.Thread(target=self._run, name="steplens-sender", daemon=True).start()
        return None

    def flush(self, deadline: float) -> bool:
        """Whether all that was logged since the last flush is stored."""
        with self._changed:
            if self._queue:
                self._hurry.set()
            target = 0 if self._is_closed else self.settled + len(self._queue)
            is_sent = self._changed.wait_for(lambda: self.settled >= target, deadline - time.monotonic())
            has_dropped, self._has_dropped = self._has_dropped, False
        return is_sent and not has_dropped

    def shutdown(self) -> None:
        with self._changed:
            if self._queue and not self._is_closed:
                self._drop(len(self._queue), f"{self._url} had not taken them when the program ended")
            self._is_closed = True

    def _run(self) -> None:
        # Otherwise an instrumented httpx would trace these requests.
        context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
        pause = _GATHER_SECONDS
        while not self._is_closed:
            with self._changed:
                self._changed.wait_for(lambda: self._queue)
            self._hurry.wait(pause)
            self._hurry.clear()
            pause = _GATHER_SECONDS if self._send_queued() else min(2 * pause, _LONGEST_PAUSE_SECONDS)
            report_losses()

    def _send_queued(self) -> bool:
        target = self.settled + len(self._queue)
        while self.settled < target:
            batch, size = [], 0
            with self._changed:
                for span, span_size in islice(self._queue, _BATCH_SPANS):
                    batch.append(span)
                    if (size := size + span_size) > _BATCH_CHARACTERS:
                        break
            if not self._send(batch):
                return False
        return True

    def _send(self, batch: list[ReadableSpan]) -> bool:
        """False when it is worth trying again."""
        try:
            self._http = self._http or httpx.Client(headers=self._headers, timeout=httpx.Timeout(60, connect=5))
            reply = self._http.post(f"{self._url}/v1/traces", content=encode_spans(batch).SerializeToString())
        except httpx.TransportError as error:
            return self._postpone(type(error).__name__)
        except Exception as error:
            return self._settle(batch, f"they could not be sent to {self._url} ({type(error).__name__})")
        if reply.status_code in _RETRYABLE:
            return self._postpone(f"status {reply.status_code}")
        if reply.status_code == 413 and (half := len(batch) // 2):
            return self._send(batch[:half]) and self._send(batch[half:])
        refusal = f"{self._url} answered {reply.status_code} {reply.reason_phrase}"
        return self._settle(batch, None if reply.is_success else refusal)

    def _postpone(self, cause: str) -> bool:
        if not self._is_failing:
            log.warning("steplens cannot send to %s (%s), and keeps trying in the background", self._url, cause)
        self._is_failing = True
        return False

    def _settle(self, batch: list[ReadableSpan], refusal: str | None) -> bool:
        with self._changed:
            if refusal:
                self._drop(len(batch), refusal)
            self._size -= sum(self._queue.popleft()[1] for _ in batch)
            self.settled += len(batch)
            self._is_failing = False
            self._changed.notify_all()
        return True

    def _drop(self, count: int, cause: str) -> None:
        self._has_dropped = True
        note_loss(f"dropped {{}} spans: {cause}", count)
