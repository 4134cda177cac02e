import subprocess
import sys

from tests.support.server import Server, free_port
from tests.support.telemetry import good_session


def serve(*arguments):
    command = [sys.executable, "-m", "steplens", "serve", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_it_starts_empty_stops_cleanly_and_keeps_its_data(tmp_path):
    with Server(tmp_path) as server, server.client() as client:
        assert dict(client.status()) == {"spans": 0, "sessions": 0, "interactions": 0, "pending": 0}
        client.log([good_session("s")])
        assert server.stop() == 0
        assert "Traceback" not in server.log.read_text()
        server.start()
        assert client.wait_until_scored().sessions == 1


def test_a_second_server_on_the_same_directory_is_told(server):
    second = serve("--data", server.data, "--port", free_port())
    assert (second.returncode, "already serving" in second.stderr) == (2, True)


def test_a_port_in_use_is_named(server, tmp_path):
    second = serve("--data", tmp_path, "--port", server.port)
    assert (second.returncode, f"cannot listen on 127.0.0.1:{server.port}" in second.stderr) == (2, True)
