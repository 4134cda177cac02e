from tests.support.server import Server, free_port, run_steplens
from tests.support.telemetry import good_session


def test_it_starts_empty_stops_cleanly_and_keeps_its_data(tmp_path):
    with Server(tmp_path) as server, server.client() as client:
        assert dict(client.status()) == {"spans": 0, "sessions": 0, "interactions": 0, "pending": 0}
        client.log([good_session("s")])
        assert server.stop() == 0
        assert "Traceback" not in server.log.read_text()
        server.start()
        assert client.wait_until_scored().sessions == 1


def test_a_second_server_on_the_same_directory_is_told(server):
    assert "already serving" in run_steplens("serve", "--data", server.data, "--port", free_port(), status=2).stderr


def test_a_port_in_use_is_named(server, tmp_path):
    second = run_steplens("serve", "--data", tmp_path, "--port", server.port, status=2)
    assert f"cannot listen on 127.0.0.1:{server.port}" in second.stderr
