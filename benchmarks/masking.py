"""What masking and the check of a key cost, in CPU time."""

import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.workload import build
from steplens.api.access.gate import Gate
from steplens.api.access.policy import need_of
from steplens.ingest.otlp.split import split_export
from steplens.schemas.keys import KeyRequest
from steplens.schemas.records import Record
from steplens.settings import Settings
from steplens.storage.masking.masker import Masker, MaskSettings
from steplens.storage.store import Store


def cpu_seconds(action: Callable[[], object], times: int) -> float:
    started = time.thread_time()
    for _ in range(times):
        action()
    return (time.thread_time() - started) / times


def report(name: str, records: list[Record], times: int, patterns: tuple[str, ...] = ()) -> None:
    masker = Masker(MaskSettings(credentials=True, patterns=list(patterns)), lambda: b"salt")
    size = sum(len(record.payload) for record in records)
    print(f"{name}: {size / cpu_seconds(lambda: list(map(masker.record, records)), times) / 1e6:.0f} MB/s")


def main() -> None:
    clean = [record for body in build(40, seed=1).bodies for record in split_export("spans", body).records]
    # It takes the place of as many bytes in a tool's schema, so the protobuf stays valid.
    key, replaced = b'"k": "AKIA' + b"7Q" * 8 + b'"', b'"name": "find_customer", "d'
    leaking = [Record(r.project, r.kind, r.key, r.payload.replace(replaced, key)) for r in clean]
    report("no credential", clean, 20)
    report("a key in every model call", leaking, 1)
    report("the pattern `email`", clean, 1, ("email",))
    with TemporaryDirectory() as folder, closing(Store(settings := Settings(data=Path(folder)))) as store:
        header = f"Bearer {store.keys.create(KeyRequest(role='ingest', project='shop')).key}"
        gate = Gate(store, settings)
        each = cpu_seconds(
            lambda: (gate.key_in_header(header), need_of("POST", "/v1/traces", admins_set_agents=False)), 20_000
        )
        print(f"a key's check: {each * 1e6:.1f} µs")
