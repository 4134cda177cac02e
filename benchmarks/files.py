"""How fast each file reader turns a file into raw records."""

import gc
import gzip
import io
import json
import time
from collections.abc import Iterator
from typing import Any

from benchmarks.measuring import print_table
from benchmarks.workload import build
from steplens.cli.reading import OBJECTS_BETWEEN_COLLECTIONS
from steplens.ingest.files.reader import Entry, Problem, ReadOptions, read_file
from steplens.ingest.otlp.readable import as_otlp_json
from steplens.schemas.spreadsheet import csv_lines

SESSIONS = 2000
_CALLS = 4
_PROMPT = "You help customers with their orders. Tools:\n- track_order(order_id: str): Where an order is.\n" * 4


def _interactions(number: int) -> list[dict[str, Any]]:
    shared = {"input": f"Where are the orders of customer {number}?", "full_prompt": _PROMPT}
    calls: list[dict[str, Any]] = [
        {
            "type": "tool_use",
            "output": "I will look it up.",
            "action": f'track_order(order_id="{number}-{call}")',
            "tool_response": json.dumps([{"depot": f"Depot {stop}", "status": "scanned"} for stop in range(12)]),
        }
        for call in range(_CALLS)
    ]
    reply: dict[str, Any] = {
        "type": "generation",
        "output": "They have all shipped.",
        "action": None,
        "tool_response": None,
    }
    return [shared | each for each in (*calls, reply)]


def _messages(interactions: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    yield {"role": "system", "content": _PROMPT}
    yield {"role": "user", "content": interactions[0]["input"]}
    for number, each in enumerate(interactions[:-1]):
        call = {"id": f"c{number}", "function": {"name": "track_order", "arguments": f'{{"order_id": "{number}"}}'}}
        yield {"role": "assistant", "content": each["output"], "tool_calls": [call]}
        yield {"role": "tool", "tool_call_id": f"c{number}", "content": each["tool_response"]}
    yield {"role": "assistant", "content": interactions[-1]["output"]}


def _lines(rows: Any) -> bytes:
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def sample_files() -> dict[str, bytes]:
    logged = {f"s{number}": _interactions(number) for number in range(SESSIONS)}
    sessions = [{"session_id": name, "interactions": each} for name, each in logged.items()]
    rows = [{"session_id": name, **row} for name, each in logged.items() for row in each]
    messages = [{"session_id": name, **message} for name, each in logged.items() for message in _messages(each)]
    exports = build(SESSIONS // 4, seed=1).bodies
    return {
        "sessions.jsonl": _lines(sessions),
        "sessions.jsonl.gz": gzip.compress(_lines(sessions)),
        "sessions.json": json.dumps(sessions).encode(),
        "transcripts.jsonl": _lines({"messages": list(_messages(each))} for each in logged.values()),
        "interactions.jsonl": _lines(rows),
        "messages.jsonl": _lines(messages),
        "interactions.csv": "".join(csv_lines([rows[0], *(row.values() for row in rows)])).encode(),
        "otlp.pb": b"".join(exports),
        "otlp.jsonl": _lines(as_otlp_json("spans", body) for body in exports),
    }


def _measure(name: str, data: bytes) -> list[object]:
    items, start = 0, time.process_time()
    for found in read_file(io.BytesIO(data), name, ReadOptions()):
        if isinstance(found, Problem):
            raise RuntimeError(found)
        if isinstance(found, Entry):
            items += sum(record.span_count or 1 for record in found.records)
    seconds = time.process_time() - start
    return [name, "spans" if "otlp" in name else "sessions", items / seconds, len(data) / 1e6 / seconds]


def main() -> None:
    thresholds = gc.get_threshold()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)  # as `import` and `score` do
    _measure("warm-up.csv", b"output\nloads the encoding detector\n")
    rows = (_measure(name, data) for name, data in sample_files().items())
    print_table("File readers", ["File", "Unit", "Per CPU second", "MB per CPU second"], rows)
    gc.set_threshold(*thresholds)
