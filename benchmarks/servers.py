"""Starts steplens and its peers under their default settings, and asks each the same questions."""

import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import psutil

PORT = 16006
OTLP_HEADERS = {"content-type": "application/x-protobuf", "x-mlflow-experiment-id": "0"}


class Server:
    name: str
    health = "/healthz"

    def __init__(self, home: Path, programs: Path) -> None:
        self.home, self.programs = home, programs
        self.url = f"http://127.0.0.1:{PORT}"
        self.http = httpx.Client(base_url=self.url, timeout=600, trust_env=False)
        self.start_seconds = 0.0

    def command(self) -> list[str | Path]:
        raise NotImplementedError

    def environment(self) -> dict[str, str]:
        return {}

    def wait_until_stored(self, spans: int) -> None:
        """An acknowledgement means stored, unless a subclass knows better."""

    def stored_spans(self) -> int:
        with closing(sqlite3.connect(f"file:{self.home / self.name}.db?mode=ro", uri=True, timeout=60)) as database:
            return int(database.execute("SELECT count(*) FROM spans").fetchone()[0])

    def disk_bytes(self) -> int:
        """The pages of the database. Leaving out the write-ahead log favours the peer."""
        with closing(sqlite3.connect(f"{self.home / self.name}.db", timeout=60)) as database:
            return int(
                database.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]
            )

    def list_sessions(self) -> httpx.Response:
        raise NotImplementedError

    def overview(self) -> httpx.Response:
        raise NotImplementedError

    def start(self) -> None:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("STEPLENS_")}
        started = time.perf_counter()
        with (self.home.parent / "server.log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command(), env=environment | self.environment(), cwd=self.home, stdout=log, stderr=log,
                start_new_session=True,
            )  # fmt: skip
        while self.process.poll() is None and time.perf_counter() - started < 300:
            with suppress(httpx.TransportError):
                if self.http.get(self.health).is_success:
                    self.start_seconds = time.perf_counter() - started
                    return
            time.sleep(0.03)
        raise RuntimeError(f"{self.name} did not start:\n{(self.home.parent / 'server.log').read_text()[-2000:]}")

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def processes(self) -> list[psutil.Process]:
        main = psutil.Process(self.process.pid)
        return [main, *main.children(recursive=True)]

    def memory_mb(self) -> float:
        return sum(process.memory_info().rss for process in self.processes()) / 2**20


class Steplens(Server):
    name = "steplens"

    def command(self) -> list[str | Path]:
        return [sys.executable, "-m", "steplens", "serve", "--data", self.home, "--port", str(PORT)]

    def stored_spans(self) -> int:
        return int(self.http.get("/v1/status").json()["spans"])

    def wait_until_scored(self) -> None:
        while self.http.get("/v1/status").json()["pending"]:
            time.sleep(0.1)

    def disk_bytes(self) -> int:
        """Every file in the data directory, once merged parts have been cleared away."""
        time.sleep(15)
        return sum(file.stat().st_size for file in self.home.rglob("*") if file.is_file())

    def list_sessions(self) -> httpx.Response:
        return self.http.get("/v1/sessions", params={"limit": 50})

    def overview(self) -> httpx.Response:
        return self.http.get("/v1/stats", params={"group_by": "hour"})


class MLflow(Server):
    name, health = "mlflow", "/health"

    def command(self) -> list[str | Path]:
        store = f"sqlite:///{self.home}/mlflow.db"
        return [self.programs / "mlflow", "server", "--port", str(PORT), "--workers", "1", "--backend-store-uri", store]

    def environment(self) -> dict[str, str]:
        return {
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "DO_NOT_TRACK": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }

    def list_sessions(self) -> httpx.Response:
        """MLflow's sessions page groups a page of traces, so this asks for less than a page of sessions."""
        location = {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": "0"}}
        return self.http.post("/api/3.0/mlflow/traces/search", json={"locations": [location], "max_results": 50})

    def overview(self) -> httpx.Response:
        now = int(time.time() * 1000)
        query = {
            "experiment_ids": ["0"],
            "view_type": "TRACES",
            "metric_name": "total_tokens",
            "aggregations": [{"aggregation_type": "SUM"}],
            "time_interval_seconds": 3600,
            "start_time_ms": now - 86_400_000,
            "end_time_ms": now,
        }
        return self.http.post("/api/3.0/mlflow/traces/metrics", json=query)


class Phoenix(Server):
    name = "phoenix"

    def command(self) -> list[str | Path]:
        return [self.programs / "phoenix", "serve"]

    def environment(self) -> dict[str, str]:
        return {
            "PHOENIX_WORKING_DIR": str(self.home),
            "PHOENIX_HOST": "127.0.0.1",
            "PHOENIX_PORT": str(PORT),
            "PHOENIX_GRPC_PORT": str(PORT + 1),
            "PHOENIX_TELEMETRY_ENABLED": "false",
            "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        }

    def wait_until_stored(self, spans: int) -> None:
        deadline = time.monotonic() + 900
        while self.stored_spans() < spans and time.monotonic() < deadline:
            time.sleep(0.2)

    def list_sessions(self) -> httpx.Response:
        fields = "sessionId startTime endTime numTraces tokenUsage { total } firstInput { value }"
        return self._ask(f"sessions(first: 50) {{ edges {{ node {{ {fields} }} }} }}")

    def overview(self) -> httpx.Response:
        period = f'timeRange: {{start: "{(datetime.now(UTC) - timedelta(days=1)).isoformat()}"}}'
        return self._ask(f"traceTokenCountTimeSeries({period}) {{ data {{ timestamp totalTokenCount }} }}")

    def _ask(self, fields: str) -> httpx.Response:
        response = self.http.post(
            "/graphql", json={"query": f"{{ projects(first: 10) {{ edges {{ node {{ {fields} }} }} }} }}"}
        )
        if errors := response.json().get("errors"):
            raise RuntimeError(errors)
        return response


@contextmanager
def running[Kind: Server](kind: type[Kind], peers: Path = Path(".peers")) -> Iterator[Kind]:
    """A server on an empty data directory. A peer is installed in the virtual environment `peers/<name>`."""
    with tempfile.TemporaryDirectory() as folder:
        (home := Path(folder, "home")).mkdir()
        server = kind(home, peers.resolve() / kind.name / "bin")
        try:
            server.start()
            yield server
        finally:
            server.kill()
