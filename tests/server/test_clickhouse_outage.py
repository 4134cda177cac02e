import json

import clickhouse_connect

from tests.support.clickhouse_front import ClickHouseFront
from tests.support.operations import metrics_of
from tests.support.server import Server
from tests.support.telemetry import good_session
from tests.support.waiting import until


def test_clickhouse_goes_away_and_comes_back(tmp_path):
    with (
        ClickHouseFront(tmp_path / "clickhouse") as front,
        Server(tmp_path, clickhouse_url=front.url.replace("//", "//default:hush@")) as server,
        server.client() as client,
    ):
        client.log([good_session("before")])
        front.stop()
        for answer in (
            server.http.post("/v1/sessions", json=good_session("refused")),
            server.http.get("/v1/sessions"),
            server.http.get("/healthz"),
        ):
            assert (answer.status_code, answer.headers["retry-after"]) == (503, "1")
        down = metrics_of(server)
        assert (down["steplens_storage_up"], down["steplens_refusals_total http 503"] >= 3) == (0, True)

        front.start()
        until(lambda: server.http.get("/healthz").is_success)
        client.log([good_session("after")])
        client.wait_until_scored()
        assert {each.session_id: each.verdict for each in client.sessions()} == {"before": "good", "after": "good"}
        assert metrics_of(server)["steplens_storage_up"] == 1

    log = server.log.read_text()
    entries = [json.loads(line) for line in log.splitlines() if not line.startswith("steplens is running")]
    assert any(each["level"] == "error" and "storage failed" in each["message"] for each in entries)
    assert "hush" not in log


def test_health_fails_when_the_store_answers_but_takes_no_writes(tmp_path, installation):
    with (
        Server(tmp_path, **installation) as server,
        clickhouse_connect.get_client(dsn=installation["clickhouse_url"]) as admin,
    ):
        table = f"{installation['clickhouse_database']}.settled"
        admin.command(f"ALTER TABLE {table} MODIFY SETTING min_free_disk_ratio_to_perform_insert = 1")
        until(lambda: server.http.get("/healthz").status_code == 503)
        assert server.http.get("/v1/sessions").status_code == 200
        admin.command(f"ALTER TABLE {table} RESET SETTING min_free_disk_ratio_to_perform_insert")
        assert server.http.get("/healthz").status_code == 200
