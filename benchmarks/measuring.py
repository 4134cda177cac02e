"""Timing, load and tables, for every benchmark."""

import asyncio
import statistics
import time
from collections.abc import Callable, Iterable, Sequence

import httpx

from benchmarks.servers import OTLP_HEADERS, PORT, Server


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    if isinstance(result := action(), httpx.Response):
        result.raise_for_status()
    return time.perf_counter() - started


def median_ms(action: Callable[[], object], times: int = 15) -> float:
    """The first call warms up, and is not counted."""
    return 1000 * statistics.median([seconds(action) for _ in range(times + 1)][1:])


def median_ms_after(write: Callable[[], object], read: Callable[[], object], times: int) -> float:
    """A write, which is not timed, comes before each read, so that no earlier answer can serve."""
    found = []
    for _ in range(times):
        write()
        found.append(seconds(read))
    return 1000 * statistics.median(found)


def send_in_turn(server: Server, bodies: Iterable[bytes], path: str = "/v1/traces", **headers: str) -> None:
    for body in bodies:
        server.http.post(path, content=body, headers=OTLP_HEADERS | headers).raise_for_status()


def send_at_once(bodies: Sequence[bytes], clients: int) -> int:
    """Send over bare sockets, since an HTTP library would be slower than the server. Returns the count of 503s."""
    headers = "".join(f"{name}: {value}\r\n" for name, value in OTLP_HEADERS.items())
    head = f"POST /v1/traces HTTP/1.1\r\nhost: 127.0.0.1:{PORT}\r\n{headers}content-length: %d\r\n\r\n".encode()
    waiting = iter(bodies)

    async def client() -> int:
        refusals = 0
        reader, writer = await asyncio.open_connection("127.0.0.1", PORT)
        for body in waiting:
            for _ in range(600):
                writer.writelines([head % len(body), body])
                reply = (await reader.readuntil(b"\r\n\r\n")).lower()
                await reader.readexactly(int(reply.partition(b"content-length:")[2].split()[0]))
                if reply[9:12] != b"503":
                    break
                refusals += 1
                await asyncio.sleep(0.2)
            if reply[9:12] != b"200":
                raise RuntimeError(reply)
        writer.close()
        return refusals

    async def everyone() -> int:
        return sum(await asyncio.gather(*(client() for _ in range(clients))))

    return asyncio.run(everyone())


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, as the docs have it."""
    print(f"\n## {title}\n")
    for row in (headers, ["---"] * len(headers), *rows):
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
