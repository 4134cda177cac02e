import itertools
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

import httpx
import pytest

from tests.support.server import Server
from tests.support.telemetry import PROTOBUF, export, good_session, reply, span, tool

KILLS = int(os.environ.get("STEPLENS_TEST_KILLS", "3"))
SENDERS = 4


def requests_of(trace):
    """A session in two requests. The second names it and starts earlier, which moves its derived rows."""
    children = export(span(trace, 2, 1, tool()), span(trace, 3, 1, reply()))
    return [children, export(span(trace, 1, 0, {"session.id": f"s{trace}"}, end=9))]


class Sender:
    """Like an exporter, it sends a request again until it is acknowledged."""

    def __init__(self, url, number):
        self.url, self.traces = url, itertools.count(number + 1, SENDERS)
        self.unacknowledged, self.started = [], []

    def send(self, keep_going):
        with httpx.Client(base_url=self.url, headers=PROTOBUF, timeout=60) as http:
            while self.unacknowledged or keep_going:
                if not self.unacknowledged:
                    self.started.append(next(self.traces))
                    self.unacknowledged = requests_of(self.started[-1])
                try:
                    http.post("/v1/traces", content=self.unacknowledged[0]).raise_for_status()
                except httpx.TransportError:
                    return
                self.unacknowledged.pop(0)


@pytest.mark.timeout(120 + 30 * KILLS)
def test_sigkill_under_load_loses_and_doubles_nothing(tmp_path):
    random = Random(1)
    with Server(tmp_path) as server, server.client() as client, ThreadPoolExecutor(SENDERS) as threads:
        senders = [Sender(server.url, number) for number in range(SENDERS)]
        for _ in range(KILLS):
            sending = [threads.submit(sender.send, keep_going=True) for sender in senders]
            time.sleep(random.uniform(0.2, 3))
            server.kill()
            for each in sending:
                each.result()
            server.start()
        for sender in senders:
            sender.send(keep_going=False)

        status = client.wait_until_scored()
        expected = sorted(f"s{trace}" for sender in senders for trace in sender.started)
        rollups = list(client.sessions())
        print(f"{KILLS} kills, {len(expected)} sessions, {2 * len(expected)} acknowledged requests")
        assert sorted(rollup.session_id for rollup in rollups) == expected != []
        assert {(each.span_count, each.input_tokens, each.score is not None) for each in rollups} == {(3, 10, True)}
        assert status.spans == 3 * len(expected)
        assert sorted(each.session_id for each in client.interactions()) == sorted(expected * 2)


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "data").mkdir()
    if subprocess.run(f"mount -t tmpfs -o size=32m tmpfs '{disk}'", shell=True, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root on Linux")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_gets_503_and_loses_nothing(tmp_path, small_disk):
    with Server(tmp_path) as server, server.client() as client:
        client.log([good_session("before")])
        with pytest.raises(OSError, match="No space"):
            (small_disk / "filler").write_bytes(bytes(40 * 2**20))
        large = good_session("refused", metadata={"padding": "x" * 2**21})
        refusal = server.http.post("/v1/sessions", json=large)
        assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")

        (small_disk / "filler").unlink()
        client.log([good_session("after")])
        client.wait_until_scored()
        assert {each.session_id: each.verdict for each in client.sessions()} == {"before": "good", "after": "good"}
