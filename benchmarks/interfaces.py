"""Every way in, the commands and the SDK, each on a small and a large input."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

import grpc

import steplens
from benchmarks import workload
from benchmarks.measuring import median_ms, print_table, seconds, send_in_turn
from benchmarks.servers import PORT, Steplens, running
from benchmarks.sessions import support_session
from steplens.ingest.otlp.readable import as_otlp_json

_SESSIONS = 1500
_seeds = count(100)


def _transports(server: Steplens) -> Iterator[list[object]]:
    def over_http(**headers: str) -> Callable[[bytes], object]:
        return lambda body: send_in_turn(server, [body], **headers)

    def as_json(body: bytes) -> bytes:
        return json.dumps(as_otlp_json("spans", body)).encode()

    with grpc.insecure_channel(f"127.0.0.1:{PORT - 1}") as channel:
        ways = {
            "OTLP/HTTP, protobuf": (bytes, over_http()),
            "OTLP/HTTP, gzipped protobuf": (gzip.compress, over_http(**{"content-encoding": "gzip"})),
            "OTLP/HTTP, JSON": (as_json, over_http(**{"content-type": "application/json"})),
            "OTLP/gRPC": (bytes, channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")),
        }
        for name, (encode, send) in ways.items():
            load, singles = workload.build(_SESSIONS, next(_seeds)), workload.build(5, next(_seeds), batch=1)
            small, large = [encode(body) for body in singles.bodies], [encode(body) for body in load.bodies]
            yield [name, "spans", *_rates(server, send, small, large, load.spans)]
    sessions = [support_session(number, 7) for number in range(4 * _SESSIONS)]
    small = [json.dumps(session).encode() for session in sessions[:20]]
    large = [json.dumps(sessions[start : start + 100]).encode() for start in range(0, len(sessions), 100)]
    for path in ("/v1/sessions", "/v1/evaluate"):
        rates = _rates(
            server, lambda body, path=path: send_in_turn(server, [body], path), small, large, 7 * len(sessions)
        )
        yield [f"POST {path}", "interactions", *rates]


def _rates(
    server: Steplens, send: Callable[[bytes], object], small: list[bytes], large: list[bytes], items: int
) -> list[float]:
    singles = iter(small)
    latency = median_ms(lambda: send(next(singles)))
    server.wait_until_scored()
    stored = seconds(lambda: list(map(send, large)))
    return [latency, items / stored, items / (stored + seconds(server.wait_until_scored))]


def _commands(server: Steplens, folder: Path) -> Iterator[list[object]]:
    """Each runs once on each project, since the server would answer a repeated read from memory."""

    def run(*arguments: object) -> float:
        command, environment = [sys.executable, "-m", "steplens", *map(str, arguments)], {"STEPLENS_URL": server.url}
        return seconds(lambda: subprocess.run(command, env=os.environ | environment, capture_output=True, check=True))

    found: dict[str, list[float]] = {}
    for size in (10, 10_000):
        file, project = folder / f"{size}.jsonl", f"--project=files-{size}"
        file.write_text("".join(f"{json.dumps(support_session(number, 7))}\n" for number in range(size)))
        commands = {
            "import --wait": ("import", "--wait", file, project),
            "score": ("score", file),
            "sessions": ("sessions", project),
            "show": ("show", "s1", project),
            "failures": ("failures", project),
            "doctor": ("doctor", project),
            "export": ("export", project),
            "rescore": ("rescore", project),
        }
        for name, arguments in commands.items():
            found.setdefault(name, []).append(run(*arguments))
    return ([f"`steplens {name}`", *times] for name, times in found.items())


def _sdk(server: Steplens, calls: int = 2000) -> Iterator[list[object]]:
    steplens.configure(server.url)
    for size in (100, 10_000):
        result = "x" * size
        tool = steplens.tool(_returning(result))
        with steplens.session(input="What is the weather in Oslo?"):
            own, everyone = time.thread_time(), time.process_time()
            for _ in range(calls):
                tool("Oslo")
            own = time.thread_time() - own
        steplens.flush(60)
        yield [f"{size:,} characters", 1e6 * own / calls, 1e6 * (time.process_time() - everyone) / calls]


def _returning(result: str) -> Callable[[str], str]:
    def get_forecast(city: str) -> str:
        return result

    return get_forecast


def main() -> None:
    with running(Steplens) as server, tempfile.TemporaryDirectory() as folder:
        headers = ["", "Unit", "One, ms", "Answered, per s", "Scored, per s"]
        print_table("Ways in", headers, _transports(server))
        print_table("Commands, s", ["", "10 sessions", "10,000 sessions"], _commands(server, Path(folder)))
        print_table(
            "SDK: CPU µs for a decorated tool call", ["Result", "The agent's thread", "With sending"], _sdk(server)
        )
