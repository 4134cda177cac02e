"""A real steplens server, in a process of its own."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4
from zlib import crc32

import httpx
import pytest

from steplens.sdk.client import Client

CLICKHOUSE_URL = os.environ.get("STEPLENS_TEST_CLICKHOUSE_URL")
"""With it, every server uses this ClickHouse server in place of its data directory, in a database of its own."""
DATABASE_PREFIX = f"steplens_test_{uuid4().hex[:8]}_"
OPERATOR = "an-operator-key-for-these-tests"


def new_database():
    return DATABASE_PREFIX + uuid4().hex[:8]


def bearer(key):
    return {"authorization": f"Bearer {key}"} if key else {}


def _variables(settings):
    return {f"STEPLENS_{name.upper()}": str(value) for name, value in settings.items()}


def environment_with(**settings):
    """This process's environment, with these as its only settings."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("STEPLENS_")}
    return inherited | _variables(settings)


def run_steplens(*arguments, status=0):
    """The command, in a process of its own."""
    command = [sys.executable, "-m", "steplens", *map(str, arguments)]
    done = subprocess.run(command, env=environment_with(), capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    return done


def free_port():
    """A free port whose lower neighbour, for gRPC, is free too."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe, suppress(OSError):
            port = probe.getsockname()[1]
            socket.create_server(("127.0.0.1", port - 1)).close()
            return port


class Server:
    """Keyword arguments are settings: `Server(path, max_body_mb=1)` sets STEPLENS_MAX_BODY_MB.

    It is embedded whatever CLICKHOUSE_URL says when given `clickhouse_url=""`, or a folder that has a data directory.
    """

    def __init__(self, folder: Path, environment=None, **settings):
        self._data, self.log = folder / "data", folder / "server.log"
        folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._is_redirected = CLICKHOUSE_URL and "clickhouse_url" not in settings and not self._data.exists()
        if self._is_redirected:
            database = f"{DATABASE_PREFIX}{crc32(bytes(folder)):x}"
            settings = {"clickhouse_url": CLICKHOUSE_URL, "clickhouse_database": database} | settings
        settings = {"scoring_processes": 1, "lease_seconds": 3} | settings
        self.environment = environment_with(**settings) | (environment or {})
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        self.process = None

    @property
    def data(self):
        if self._is_redirected:
            pytest.skip("it is about the embedded data directory")
        return self._data

    def start(self, **changed_settings):
        self.environment |= _variables(changed_settings)
        command = [sys.executable, "-m", "steplens", "serve", "--data", self._data, "--port", str(self.port)]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if self.http.get("/healthz").is_success:
                    return self
            time.sleep(0.05)
        self.kill()
        raise RuntimeError(f"the server did not start:\n{self.log.read_text()}")

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def kill(self):
        self.stop(signal.SIGKILL)

    def client(self, project=None):
        return Client(self.url, project=project)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self.http.close()
