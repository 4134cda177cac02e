"""What slows down from 100,000 to 1,000,000 sessions, and how much memory overload takes."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from random import Random

import psutil
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import workload
from benchmarks.measuring import median_ms, print_table, seconds, send_at_once, send_in_turn
from benchmarks.peers import after_a_write_ms, ingest
from benchmarks.servers import Steplens, running

SIZES = (100_000, 1_000_000)
_BATCH = 5000


def _fill(server: Steplens, first: int, last: int) -> None:
    """Sessions of one short reply each, since a million full ones would take an hour to score."""
    for start in range(first, last, _BATCH):
        sessions = [
            {
                "session_id": f"{Random(number).getrandbits(64):016x}",
                "interactions": [{"type": "generation", "input": "Is it sent?", "output": "Yes, it is sent."}],
            }
            for number in range(start, start + _BATCH)
        ]
        send_in_turn(server, [json.dumps(sessions).encode()], "/v1/sessions")
    server.wait_until_scored()
    time.sleep(10)  # for merges


def _timings(server: Steplens, size: int) -> dict[str, float]:
    random, get, numbers = Random(1), server.http.get, count()

    def some_id() -> str:
        return f"{Random(random.randrange(size)).getrandbits(64):016x}"

    def log_until_scored() -> None:
        session = {"session_id": f"late-{size}-{next(numbers)}", "interactions": [{"type": "generation"}]}
        server.http.post("/v1/sessions", json=session).raise_for_status()
        while get(f"/v1/sessions/{session['session_id']}").status_code == 404:
            time.sleep(0.01)

    timings = {
        "Fetch a session, ms": median_ms(lambda: get(f"/v1/sessions/{some_id()}")),
        "Its interactions, ms": median_ms(lambda: get("/v1/interactions", params={"session_id": some_id()})),
        "First page of sessions, ms": after_a_write_ms(server, server.list_sessions),
        "First page of interactions, ms": after_a_write_ms(server, lambda: get("/v1/interactions?limit=50")),
        "Log a session, find it owed and score it, ms": median_ms(log_until_scored),
        "Sessions sorted by score, ms": after_a_write_ms(server, lambda: get("/v1/sessions?limit=50&sort=score")),
        "Text search with no match, ms": after_a_write_ms(server, lambda: get("/v1/sessions?q=nowhere")),
        "Overview of all sessions, ms": after_a_write_ms(server, server.overview),
    }
    rates = ingest(server, workload.build(3000, seed=size))
    return timings | {"Stored, spans/s": rates.stored, "Stored and scored, spans/s": rates.scored or 0}


def _growth() -> Iterator[list[object]]:
    with running(Steplens) as server:
        found = []
        for first, last in zip((0, *SIZES), SIZES, strict=False):
            _fill(server, first, last)
            found.append(_timings(server, last))
    for what, small in found[0].items():
        yield [what, small, found[1][what], f"{found[1][what] / small:.1f}x"]


def _under(load: Callable[[Steplens], object]) -> list[float]:
    """The peak memory of all the server's processes, and the times of a list, until the load is scored."""
    with running(Steplens) as server:
        done, peak, reads = threading.Event(), 0.0, []
        sender = threading.Thread(target=lambda: (load(server), server.wait_until_scored(), done.set()))
        sender.start()
        while sender.is_alive():
            with suppress(psutil.Error):
                peak = max(peak, server.memory_mb())
            reads.append(1000 * seconds(server.list_sessions))
            time.sleep(0.05)
        if not done.is_set():
            raise RuntimeError("the load failed")
    return [peak, sorted(reads)[len(reads) // 2], sorted(reads)[int(len(reads) * 0.95)]]


def _one_session(load: workload.Workload) -> Iterator[bytes]:
    for body in load.bodies:
        request = ExportTraceServiceRequest.FromString(body)
        for span in request.resource_spans[0].scope_spans[0].spans:
            next(pair for pair in span.attributes if pair.key == "session.id").value.string_value = "long"
        yield request.SerializeToString()


def memory() -> None:
    flood, long = workload.build(15_000, seed=7), workload.build(720, seed=8)
    rows = [
        [f"128 clients send {flood.spans:,} spans at once", *_under(lambda _: send_at_once(flood.bodies, 128))],
        [f"One session of {long.spans:,} spans", *_under(lambda server: send_in_turn(server, _one_session(long)))],
    ]
    print_table("Under load", ["", "Peak memory, MB", "Session list: median, ms", "95th percentile, ms"], rows)


def main() -> None:
    print_table("Growth", ["", *(f"{size:,} sessions" for size in SIZES), "Change"], _growth())
