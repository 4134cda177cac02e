import json
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from tests.support.loopback import Loopback, QuietHandler
from tests.support.server import Server
from tests.support.telemetry import bad_session, good_session
from tests.support.waiting import until


@contextmanager
def webhook():
    """It fails its first request."""
    received = []

    class Handler(QuietHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(500 if len(received) == 1 else 204)
            self.end_headers()

    with Loopback(Handler) as hook:
        yield f"{hook.url}/hush", received


def traffic(server, project, earlier, lately):
    with server.client(project) as client:
        for minutes, makers in ((200, earlier), (5, lately)):
            at = (datetime.now(UTC) - timedelta(minutes=minutes)).isoformat()
            client.log([make(f"{minutes}-{number}", started_at=at) for number, make in enumerate(makers)])
        client.wait_until_scored()


def test_each_alert_comes_once_from_two_servers_that_take_turns(tmp_path, installation):
    with webhook() as (url, received):
        settings = installation | {"alert_webhook_url": url, "alert_interval_seconds": 0.5}
        with Server(tmp_path / "a", **settings) as first, Server(tmp_path / "b", **settings) as second:
            usual = [good_session] * 32 + [bad_session] * 8
            traffic(second, "steady", usual, usual)
            traffic(second, "<!channel>", [good_session] * 60, [bad_session] * 30)
            until(lambda: len({alert["kind"] for alert in received[1:]}) == 2)
            first.stop()
            traffic(second, "later", [good_session] * 60, [bad_session] * 30)
            until(lambda: any(alert["project"] == "later" for alert in received))

    refused, *delivered = received
    assert refused in delivered
    subjects = [(each["project"], each["kind"], each["details"].get("fault")) for each in delivered]
    assert len(set(subjects)) == len(subjects)
    assert {project for project, _, _ in subjects} == {"<!channel>", "later"}
    drop = next(each for each in delivered if each["kind"] == "score_drop")
    assert drop["text"].startswith("In &lt;!channel&gt;, the mean score fell")
    assert drop["details"]["before"] > drop["details"]["now"]
    assert "get_climate" in {each["details"].get("tool") for each in delivered}
    assert "hush" not in first.log.read_text()
