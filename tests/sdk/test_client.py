import socket

import pytest

import steplens
from steplens.schemas.errors import InvalidInput, NotFound, Unavailable
from tests.support.loopback import Loopback, QuietHandler
from tests.support.telemetry import good_session


def test_logging_reading_and_annotating(client):
    ids = ["..", "a/b?c#d", "é %41"]
    assert client.log(good_session(ids[0])).session_ids == ids[:1]
    assert client.log(map(good_session, ids[1:])).accepted == 2
    assert client.wait_until_scored().sessions == 3
    assert [client.session(each).session_id for each in ids] == ids
    assert len(list(client.sessions(limit=2))) == 2
    client.annotate("..", verdict="bad", reason="curt")
    client.wait_until_scored()
    assert [each.session_id for each in client.sessions(verdict="bad")] == [".."]


def test_lists_go_on_past_a_page(client, monkeypatch):
    monkeypatch.setattr("steplens.sdk.client.MAX_PAGE", 2)
    client.log(map(good_session, "abcde"))
    client.wait_until_scored()
    assert sorted(each.session_id for each in client.sessions()) == list("abcde")
    assert len(list(client.interactions(limit=3))) == 3


def test_failures_name_their_cause(client):
    with pytest.raises(NotFound, match="absent"):
        client.session("absent")
    with pytest.raises(InvalidInput, match="colour"):
        list(client.sessions(colour="red"))
    with pytest.raises(InvalidInput, match="cannot be written as JSON"):
        client.log(good_session("s") | {"metadata": {"x": object()}})
    with pytest.raises(InvalidInput, match="not the address of a server"):
        steplens.Client("127.0.0.1:port")
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        with pytest.raises(Unavailable, match="steplens serve"):
            steplens.Client(f"127.0.0.1:{dead.getsockname()[1]}").status()


class BusyAtFirst(QuietHandler):
    def do_GET(self):
        self.send_response(self.server.statuses.pop(0))
        self.send_header("content-length", "0")
        self.end_headers()


def test_a_busy_server_is_asked_again_until_the_time_is_up(monkeypatch):
    with Loopback(BusyAtFirst) as busy, steplens.Client(busy.url) as client:
        busy.statuses = [503, 200, 503, 200]
        assert client.request("GET", "/").is_success
        monkeypatch.setattr("steplens.sdk.client._BUSY_SECONDS", -1)
        with pytest.raises(Unavailable, match="503"):
            client.request("GET", "/")


def test_every_public_name_resolves():
    assert all(callable(getattr(steplens, name)) for name in steplens.__all__)
    assert not hasattr(steplens, "absent")
