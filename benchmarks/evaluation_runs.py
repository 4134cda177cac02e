"""The evaluation runner's overhead, against an agent that answers at once."""

import asyncio
import json
import threading
import time
from collections.abc import Sequence

from benchmarks.measuring import print_table, seconds
from benchmarks.servers import Steplens, running

_CALL = {"tool_name": "get_forecast", "args": {"city": "Oslo"}, "result": {"sky": "snow", "celsius": -3}}
_REPLY = "It is snowing in Oslo, at -3 C."
_BODY = json.dumps({"output": _REPLY, "tool_calls": [_CALL]}).encode()
_RESPONSE = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b" % (len(_BODY), _BODY)


def start_agent() -> str:
    """On bare sockets, so that it takes next to nothing from the server."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                await reader.readexactly(int(head.lower().partition(b"content-length:")[2].split()[0]))
                writer.write(_RESPONSE)
        except asyncio.IncompleteReadError, ConnectionError:
            writer.close()

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(answer, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


def cpu_seconds(server: Steplens) -> tuple[float, float]:
    """Of the server's own process, which holds the store, and of its scoring processes."""
    main, *workers = (sum(process.cpu_times()[:2]) for process in server.processes())
    return main, sum(workers)


def measure(server: Steplens, agent_url: str, count: int) -> list[object]:
    def post(path: str, body: object = None) -> str:
        return str(server.http.post(f"/v1/{path}", json=body).raise_for_status().json()["id"])

    agent_id = post("agent_configs", {"name": "instant", "url": agent_url})
    path = f"evaluation_sets/{post('evaluation_sets', {'name': 'overhead', 'agent_config_id': agent_id})}"
    expected = {"eval_text": _REPLY, "eval_tool_calls": [_CALL]}
    cases = [{"inputs": {"message": f"{n}. Is it snowing in Oslo?"}, "expected_output": expected} for n in range(count)]
    server.http.post(f"/v1/{path}/cases", json=cases).raise_for_status()

    before, started = cpu_seconds(server), time.perf_counter()
    report = f"/v1/evaluation_results/{post(f'{path}/run')}"
    while (run := server.http.get(f"{report}/summary").json())["run_status"] == "RUNNING":
        time.sleep(min(count / 1000, 1))
    elapsed, after = time.perf_counter() - started, cpu_seconds(server)
    if (run["run_status"], run["done"], run["failed"]) != ("COMPLETED", count, 0):
        raise RuntimeError(run)
    each = [elapsed, after[0] - before[0], after[1] - before[1], seconds(lambda: server.http.get(report))]
    return [f"{count:,}", *(f"{1000 * total / count:.2f}" for total in each), f"{server.memory_mb():.0f}"]


def main(counts: Sequence[int] = (100, 10_000)) -> None:
    agent_url = start_agent()
    with running(Steplens) as server:
        measure(server, agent_url, 100)  # starts the scoring processes
        rows = [measure(server, agent_url, count) for count in counts]
    headers = ("Cases", "Wall ms", "Server CPU ms", "Offline scoring CPU ms", "JSON report ms", "Memory, MB")
    print_table("Evaluation runs: time per case", headers, rows)
