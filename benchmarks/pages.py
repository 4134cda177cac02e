"""How long the web UI's pages take as sessions pile up, and as one session grows."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from benchmarks.measuring import median_ms, median_ms_after, print_table
from benchmarks.servers import Steplens, running
from steplens.demo.agent import SYSTEM_PROMPT, TOOLS, Conversation

_PAGES = {
    "Overview": "/",
    "Failures": "/failures",
    "One failure": "/failure?fault=wrong_type&tool=issue_refund&argument=amount",
    "Sessions": "/sessions",
    "Sessions, bad and by score": "/sessions?verdict=bad&sort=score",
    "Sessions, searched": "/sessions?q=carrier+timed+out",
    "Session": "/session?session_id=case-1",
    "Review": "/review",
    "Compare": "/compare",
}
_BATCH = 1000
_MONTH_SECONDS = 30 * 86_400


def _steps(case: int, version: str) -> Iterator[dict[str, Any]]:
    """The demo agent's, so that there are faults to group."""
    for turn in Conversation(case, version).turns:
        shared = {"input": turn.request, "full_prompt": SYSTEM_PROMPT}
        for call in turn.calls:
            action = {"name": call.tool, "arguments": call.arguments}
            yield shared | {"type": "tool_use", "output": call.plan, "action": action, "tool_response": call.result}
        yield shared | {"type": "generation", "output": turn.reply}


def _session(case: int) -> dict[str, Any]:
    version, start = f"v{case % 2 + 1}", time.time() - case * 7919 % _MONTH_SECONDS
    times = {"started_at": start - 5, "ended_at": start}
    steps = list(_steps(case, version))
    return {"session_id": f"case-{case}", "version": version, "tools": TOOLS, "interactions": steps, **times}


def _log(server: Steplens, sessions: list[dict[str, Any]]) -> None:
    server.http.post("/v1/sessions", json=sessions).raise_for_status()
    server.wait_until_scored()


def _after_a_write_ms(server: Steplens, path: str) -> float:
    return median_ms_after(lambda: _log(server, [_session(0)]), partial(server.http.get, path), times=7)


def page_times(server: Steplens, sizes: Sequence[int]) -> None:
    columns, stored = [], 0
    for size in sizes:
        for start in range(stored, size, _BATCH):
            _log(server, [_session(case) for case in range(start, min(start + _BATCH, size))])
        stored = size
        columns.append([_after_a_write_ms(server, path) for path in _PAGES.values()])
        columns.append([median_ms(partial(server.http.get, path)) for path in _PAGES.values()])
    headers = [f"{size:,} sessions, {when}" for size in sizes for when in ("after a write", "again")]
    print_table("Pages, ms", ["", *headers], zip(_PAGES, *columns, strict=True))


def opening_times(server: Steplens, lengths: Sequence[int]) -> None:
    for length in lengths:
        steps = list(islice((step for case in range(length) for step in _steps(case, "v1")), length))
        _log(server, [{"session_id": f"long-{length}", "tools": TOOLS, "interactions": steps}])
    rows = []
    for where, step in (("At the first failure", ""), ("Half way", "&step={}")):
        urls = (f"/session?session_id=long-{length}{step.format(length // 2)}" for length in lengths)
        times = [_after_a_write_ms(server, url) for url in urls]
        rows.append([where, *times, f"{times[-1] / times[0]:.2f}x"])
    print_table("Opening a session, ms", ["", *(f"{length:,} steps" for length in lengths), "Ratio"], rows)


def main(sizes: Sequence[int] = (1000, 100_000), lengths: Sequence[int] = (100, 10_000)) -> None:
    with running(Steplens) as server:
        page_times(server, sizes)
    with running(Steplens) as server:
        opening_times(server, lengths)
