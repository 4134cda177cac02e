import json
import socket
from contextlib import contextmanager
from pathlib import Path

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

import steplens
from steplens.sdk import sending
from tests.support.loopback import Loopback, QuietHandler
from tests.support.programs import run_program
from tests.support.waiting import until


class Collector(QuietHandler):
    """Answers as no healthy server would."""

    def do_POST(self):
        data = TracesData.FromString(self.rfile.read(int(self.headers["content-length"])))
        spans = [span.name for group in data.resource_spans for scope in group.scope_spans for span in scope.spans]
        if (status := self.server.status_for(spans)) == 200:
            self.server.taken += spans
        self.send_response(status)
        self.send_header("content-length", "0")
        self.end_headers()


@contextmanager
def collecting(status_for):
    with Loopback(Collector) as collector:
        collector.status_for, collector.taken = status_for, []
        steplens.configure(collector.url)
        yield collector


def log_calls(count):
    with steplens.session() as session:
        for number in range(count):
            session.tool_use(str(number))


def test_an_outage_loses_nothing(caplog):
    with collecting(lambda _: 503) as collector:
        log_calls(3)
        until(lambda: "keeps trying" in caplog.text)
        assert not steplens.flush(0)
        collector.status_for = lambda _: 200
        assert steplens.flush(60)
    assert collector.taken == ["0", "1", "2", "session"]
    assert "dropped" not in caplog.text


def test_a_batch_that_is_too_large_is_split():
    with collecting(lambda spans: 413 if len(spans) > 2 else 200) as collector:
        log_calls(6)
        assert steplens.flush(60)
    assert collector.taken == [*"012345", "session"]


def test_a_refusal_is_reported(caplog):
    with collecting(lambda _: 401):
        steplens.session().generation("outside a block")
        assert not steplens.flush(60)
    assert "dropped 1 spans" in caplog.text and "401 Unauthorized" in caplog.text


def test_a_full_queue_drops_the_newest_and_counts_them(caplog, monkeypatch):
    monkeypatch.setattr(sending, "MAX_QUEUED_CHARACTERS", 10_000)
    with collecting(lambda _: 503) as collector:
        log_calls(9)
        collector.status_for = lambda _: 200
        assert not steplens.flush(60)
    assert collector.taken == ["0", "1", "2", "3"]
    assert sum(int(line.split()[2]) for line in caplog.messages if "the queue was full" in line) == 6


@pytest.mark.parametrize("hangs", [False, True])
def test_a_program_ends_and_says_what_it_dropped_when_the_server_is_down(hangs):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if hangs:
            dead.listen()
        done = run_program(
            """
            import steplens
            with steplens.session() as session:
                session.generation("lost")
            print("the agent went on")
            """,
            STEPLENS_URL=f"127.0.0.1:{dead.getsockname()[1]}",
        )
    assert done.stdout == "the agent went on\n"
    assert "steplens dropped 2 spans" in done.stderr and "Traceback" not in done.stderr


def test_exit_flushes_in_a_program_and_its_workers_whatever_opentelemetry_is_set_to(server, project, client):
    done = run_program(
        """
        import json, multiprocessing
        import steplens
        print(json.dumps(sorted(sys.modules)))

        def work(name):
            with steplens.session(name) as session:
                session.generation("a reply of some length")

        work("parent")
        worker = multiprocessing.get_context("fork").Process(target=work, args=["child"])
        worker.start()
        worker.join()
        steplens.tool, steplens.Client
        print(json.dumps(sorted(sys.modules)))
        """,
        STEPLENS_URL=server.url,
        STEPLENS_PROJECT=project,
        OTEL_TRACES_SAMPLER="always_off",
        OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT="5",
        OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT="1",
    )
    imported, used = (set(json.loads(line)) for line in done.stdout.splitlines())
    assert not imported & {"pydantic", "httpx", "opentelemetry", "steplens.sdk"}
    assert not used & {"chdb", "clickhouse_connect", "fastapi", "numpy", "openai", "steplens.server", "steplens.api"}
    client.wait_until_scored()
    stored = {each.session_id: each.output for each in client.interactions()}
    assert stored == dict.fromkeys(("parent", "child"), "a reply of some length")


def test_the_example(server, project):
    source = (Path(__file__).parents[2] / "examples" / "sdk_agent.py").read_text()
    lines = run_program(source, STEPLENS_URL=server.url, STEPLENS_PROJECT=project).stdout.splitlines()
    assert [line.partition(":")[0] for line in lines] == ["good", "bad"]
