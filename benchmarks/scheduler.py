"""The CPU time that a span costs the one scheduler, and the workers."""

import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.workload import build
from steplens.ingest.otlp.split import split_export
from steplens.pipeline.blame import Pending
from steplens.pipeline.derive import Job, derive
from steplens.pipeline.lease import Lease
from steplens.pipeline.remote.wire import read_job, read_rows, write_job, write_rows
from steplens.pipeline.scheduler import Scheduler
from steplens.settings import Settings
from steplens.storage.store import Store

SESSIONS = 1500


class Inline:
    """Does both ends of the broker's work in the scheduler's thread, and times the worker's end."""

    def __init__(self) -> None:
        self.seconds = 0.0

    def submit(self, job: Job) -> Pending:
        sent, started = write_job(job), time.thread_time()
        rows = write_rows([derive(read_job(sent))])
        self.seconds += time.thread_time() - started
        return lambda: read_rows(rows)

    def forget(self) -> None:
        pass

    close = forget


def measure(store: Store, sessions: int, seed: int) -> str:
    workload, workers = build(sessions, seed), Inline()
    started = time.process_time()
    for body in workload.bodies:
        store.writer.submit(split_export("spans", body, None).records).result()
    stored, records = time.process_time(), store.records.backlog().records
    scheduler = Scheduler(store, workers, Lease("scheduler", None, 0))
    scheduler.start()
    while scheduler.derived_records < records:
        time.sleep(0.1)
    scheduler.stop()
    seconds = {
        "storing": stored - started,
        "scheduling": time.process_time() - stored - workers.seconds,
        "scoring": workers.seconds,
    }
    costs = ", ".join(f"{name} {spent / workload.spans * 1e6:.0f}" for name, spent in seconds.items())
    return f"CPU microseconds a span, over {workload.spans} spans, embedded ClickHouse included: {costs}"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, closing(Store(Settings(data=Path(folder)))) as opened:
        measure(opened, 50, seed=0)  # loads the evaluators
        print(measure(opened, SESSIONS, seed=1))
