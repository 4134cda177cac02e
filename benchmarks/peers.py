"""steplens beside MLflow and Phoenix, one after the other, on the same bodies."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

from benchmarks import captures, workload
from benchmarks.measuring import median_ms, median_ms_after, print_table, send_at_once, send_in_turn
from benchmarks.servers import MLflow, Phoenix, Server, Steplens, running
from benchmarks.workload import Workload

_SEEDS = count(100)


@dataclass
class Rates:
    stored: float
    scored: float | None


def ingest(server: Server, load: Workload, clients: int = 1) -> Rates:
    before, started = server.stored_spans(), time.perf_counter()
    if clients == 1:
        send_in_turn(server, load.bodies)
    else:
        send_at_once(load.bodies, clients)
    server.wait_until_stored(before + load.spans)
    rates = Rates(load.spans / (time.perf_counter() - started), None)
    if isinstance(server, Steplens):
        server.wait_until_scored()
        rates.scored = load.spans / (time.perf_counter() - started)
    if (stored := server.stored_spans() - before) != load.spans:
        raise RuntimeError(f"{server.name} stored {stored} of {load.spans} spans")
    return rates


def after_a_write_ms(server: Server, read: Callable[[], object]) -> float:
    return median_ms_after(lambda: ingest(server, workload.build(1, seed=next(_SEEDS))), read, times=9)


def main() -> None:
    # Phoenix stores about a hundred spans a second, so the data that all three hold is small.
    shared, large = workload.build(500, seed=1), workload.build(5000, seed=2)
    singles, replayed = workload.build(300, seed=3, batch=1), captures.replayed(copies=60)
    figures: dict[str, dict[str, float | None]] = defaultdict(dict)

    def note(server: Server, what: str, rates: Rates) -> None:
        figures[f"{what}: stored, spans/s"][server.name] = rates.stored
        figures[f"{what}: stored and scored, spans/s"][server.name] = rates.scored

    def note_reads(server: Server, sessions: int) -> None:
        for name, read in (("Session list", server.list_sessions), ("Overview", server.overview)):
            what = f"{name} at {sessions:,} sessions"
            figures[f"{what}, ms"][server.name] = median_ms(read)
            figures[f"{what}, first after a write, ms"][server.name] = after_a_write_ms(server, read)

    for kind in (Steplens, MLflow, Phoenix):
        with running(kind) as server:
            figures["Start on an empty directory, s"][server.name] = server.start_seconds
            note(server, f"{shared.spans:,} spans from a cold start", ingest(server, shared))
            figures["Disk, bytes/span"][server.name] = server.disk_bytes() / shared.spans
            note_reads(server, 500)
            if kind is not Phoenix:
                note(server, f"{large.spans:,} more spans", ingest(server, large))
                note_reads(server, 5500)
                note(server, "One-span requests from 64 clients", ingest(server, singles, clients=64))
                note(server, "Replayed captures", ingest(server, replayed))
            figures["Memory at the end, MB"][server.name] = server.memory_mb()
    print_table("Beside the peers", ["", "steplens", "MLflow", "Phoenix", "Against the best peer"], _rows(figures))


def _rows(figures: dict[str, dict[str, float | None]]) -> Iterator[list[object]]:
    for what, found in figures.items():
        # The peers score nothing, so scoring is set against their storing alone.
        peers = [
            value for name, value in figures[what.replace(" and scored", "")].items() if name != "steplens" and value
        ]
        ours = found["steplens"] or 0
        ratio = ours / max(peers) if what.endswith("spans/s") else min(peers) / ours
        yield [what, ours, found.get("mlflow"), found.get("phoenix"), f"{ratio:.1f}x"]
