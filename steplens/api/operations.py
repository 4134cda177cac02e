"""Metrics for Prometheus."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
lazy from prometheus_client import CONTENT_TYPE_LATEST, PROCESS_COLLECTOR, Metric, generate_latest
lazy from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from steplens.api.context import store_of
from steplens.schemas.errors import Unavailable

router = APIRouter(tags=["Operations"])
refusals: Counter[tuple[str, str]] = Counter({("http", "503"): 0})
"""By protocol and status, since this process started."""


class CountRefusals:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def counting(message: Message) -> None:
            if message.get("status", 0) >= 400:
                refusals["http", str(message["status"])] += 1
            await send(message)

        await self._app(scope, receive, counting)


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(request: Request) -> Response:
    """Counters are of this process. The backlog and the judge's spending are of the whole installation."""
    return Response(
        generate_latest(_Metrics(request)) + generate_latest(PROCESS_COLLECTOR), media_type=CONTENT_TYPE_LATEST
    )


class _Metrics:
    def __init__(self, request: Request) -> None:
        self._records = store_of(request).records
        self._state = request.app.state

    def collect(self) -> Iterator[Metric]:
        refused = CounterMetricFamily("steplens_refusals", "Requests that were refused.", labels=["protocol", "status"])
        for labels, count in list(refusals.items()):
            refused.add_metric(labels, count)
        yield refused
        for name, meaning, value in self._counters():
            yield CounterMetricFamily(f"steplens_{name}", meaning, value)
        for name, meaning, value in self._gauges():
            yield GaugeMetricFamily(f"steplens_{name}", meaning, value)

    def _counters(self) -> Iterator[tuple[str, str, float]]:
        stored = self._records.stored
        yield "stored_spans", "Spans stored.", stored.spans
        yield "stored_records", "Raw records stored.", stored.records
        yield "stored_bytes", "Bytes of raw records stored, before compression.", stored.size
        yield "inserts", "Inserts of raw records.", stored.inserts
        yield "insert_seconds", "Time spent in those inserts.", stored.seconds
        yield "derived_records", "Raw records whose sessions were scored.", self._state.scheduler.derived_records

    def _gauges(self) -> Iterator[tuple[str, str, Any]]:
        yield "scheduling", "1 in the process that schedules.", self._state.scheduler.lease.is_held
        try:
            self._records.check_storing()
            backlog, judge = self._records.backlog(), self._state.judging.status(None)
        except Unavailable:
            yield "storage_up", "1 when the store takes writes.", 0
            return
        age = max(time.time() - backlog.oldest_ns / 1e9, 0) if backlog.records else 0
        yield "storage_up", "1 when the store takes writes.", 1
        yield "backlog_records", "Raw records that wait for offline scores.", backlog.records
        yield "backlog_spans", "The spans in those records.", backlog.spans
        yield "backlog_age_seconds", "How long the oldest of them has waited.", age
        yield "judge_backlog_sessions", "Sessions that the judge owes a look.", judge.owed
        for unit, spent, budget in (
            ("usd", judge.spent.cost or 0, judge.budget_usd),
            ("calls", judge.spent.calls, judge.budget_calls),
            ("tokens", judge.spent.tokens, judge.budget_tokens),
        ):
            yield f"judge_spent_{unit}", "What the judge has spent in this budget period.", spent
            yield f"judge_budget_{unit}", "What it may spend.", budget
