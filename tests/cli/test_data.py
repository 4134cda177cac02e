import threading
from compression import zstd
from contextlib import closing

import pytest

from steplens.schemas.errors import Conflict, Unavailable
from steplens.sdk.client import Client
from steplens.settings import Settings
from steplens.storage import backup
from steplens.storage.store import Store
from tests.cli.commands import run_command
from tests.support.agent import Agent, echo_cases, finished, make_set, start
from tests.support.judging import session
from tests.support.server import Server
from tests.support.telemetry import bad_session, reply, send, span


def said(*arguments, **options):
    """A command's output, on one line."""
    return " ".join(run_command(*arguments, **options).output.split())


def shown(client, run):
    paths = (
        "/v1/export?version=1",
        "/v1/stats/tools?version=1",
        "/v1/rules",
        "/v1/keys",
        f"{run}/cases",
        f"{run}/summary",
    )
    return [client.http.get(path).raise_for_status().text for path in paths]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A backup that was made while sessions kept arriving."""
    folder = tmp_path_factory.mktemp("backup")
    with Server(folder, clickhouse_url="") as server, Agent() as agent:
        key = server.http.post("/v1/keys", json={"role": "admin", "all_projects": True}).json()["key"]
        client, busy = (Client(server.url, project=name, api_key=key) for name in ("shop", "busy"))
        client.set_rules({"thresholds": {"tool_calling": 0.3}})
        client.log(bad_session("logged", version="1"))
        send(client, span(1, 1, attributes=reply("Ü\x00\n\\?")), resource={"service.version": "1"})
        client.annotate("logged", verdict="good")
        finished(client, run := start(client, make_set(client, agent.url, echo_cases(2))))
        client.wait_until_scored()
        busy.log([session(f"before-{n}") for n in range(300)])
        done = threading.Event()

        def keep_logging():
            while not done.wait(0.01):
                busy.log(session(f"during-{busy.status().sessions}"))

        (thread := threading.Thread(target=keep_logging)).start()
        try:
            run_command("backup", folder / "all.backup", url=server.url, api_key=key)
        finally:
            done.set()
            thread.join()
        expected = shown(client, run)
    return folder / "all.backup", key, run, expected


@pytest.mark.parametrize("into", ["directory", "server"])
def test_a_restored_store_answers_as_the_original_did(saved, tmp_path, request, into):
    file, key, run, expected = saved
    settings = request.getfixturevalue("installation") if into == "server" else {"clickhouse_url": ""}
    server = Server(tmp_path, **settings)
    run_command("restore", file, data=str(server.data), **settings)
    assert "already holds data" in said("restore", file, data=str(server.data), **settings, status=2)
    with server:
        assert server.http.get("/v1/status").status_code == 401
        assert shown(Client(server.url, project="shop", api_key=key), run) == expected
        busy = Client(server.url, project="busy", api_key=key)
        status = busy.wait_until_scored()
        assert status.sessions >= 300 and status.interactions == 2 * status.sessions
        run_command("backup", tmp_path / "again.backup", url=server.url, api_key=key)


def test_a_stopped_directory_can_be_backed_up_and_no_file_is_replaced(saved, tmp_path):
    assert "Wrote" in said("backup", tmp_path / "cold.backup", "--data", saved[0].parent / "data")
    assert (tmp_path / "cold.backup").stat().st_mode & 0o777 == 0o600
    assert "exists" in said("backup", tmp_path / "cold.backup", "--data", saved[0].parent / "data", status=2)
    assert "no data directory" in said("backup", tmp_path / "other", "--data", tmp_path / "typo", status=2)
    assert [path.name for path in tmp_path.iterdir()] == ["cold.backup"]


def test_a_bad_file_is_refused_before_the_target_is_touched(saved, tmp_path):
    whole = saved[0].read_bytes()
    middle = len(whole) // 2
    for content, cause in (
        (whole[:middle], "cut off"),
        (whole[:-1], "cut off"),
        (b"", "cut off"),
        (whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :], "damaged"),
        (b'{"session_id": "s"}\n', "not a steplens backup"),
        (zstd.compress(b'{"steplens": "backup", "format": 9999}\n'), "newer steplens"),
    ):
        (tmp_path / "bad").write_bytes(content)
        assert cause in said("restore", tmp_path / "bad", "--data", tmp_path / "data", status=2)
    assert not (tmp_path / "data").exists()


def test_a_half_restored_store_is_not_served_and_can_be_restored_again(saved, tmp_path, monkeypatch):
    blocks, readings = backup._blocks_in, []

    def failing_midway(path):
        readings.append(path)
        for table, rows in blocks(path):
            if table == "records" and len(readings) == 2:
                raise Unavailable("the disk is full")
            yield table, rows

    monkeypatch.setattr(backup, "_blocks_in", failing_midway)
    run_command("restore", saved[0], "--data", tmp_path, status=2)
    with pytest.raises(Conflict, match="has not finished"):
        Store(Settings(data=tmp_path))
    run_command("restore", saved[0], "--data", tmp_path)
    with closing(Store(Settings(data=tmp_path))) as store:
        assert len(store.records_of("shop", "logged")) == 2


def test_deleting_and_retention(server, client, project):
    at = {"url": server.url, "project": project}
    client.log([session("a"), session("b", environment="test"), session("c")])
    assert said("delete", "a", **at).endswith(": 1.")
    refusal = said("delete", "--environment", "test", **at, status=2)
    assert "--yes" in refusal and "(1 now)" in refusal
    assert "give session ids" in said("delete", "--yes", **at, status=2)
    assert said("delete", "--environment", "test", "--yes", **at).endswith(": 1.")
    assert [each.session_id for each in client.sessions()] == ["c"]
    for days, kept in (([], "good"), ([30], "30 days"), (["off"], "good")):
        assert said("retention", *days, **at) == f"The project {project!r} keeps sessions for {kept}. It has 1."
    run_command("delete", "--whole-project", "--yes", **at)
    assert client.status().sessions == 0


def test_ids_that_name_no_session_are_an_error_and_the_others_go(server, client, project):
    client.log([session("a", version="1"), session("a", version="2")])
    told = said("delete", "a", "typo", url=server.url, project=project, status=2)
    assert ": 2." in told and told.endswith("has no session 'typo'")
    assert client.wait_until_scored().sessions == 0
    assert "typo" not in client.request("GET", "/v1/deletions").text
