import json

from tests.support.server import Server, bearer, run_steplens


def events_in(log):
    entries = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    return {entry["event"]: entry for entry in entries if "event" in entry}


def test_keys_deletions_backups_and_restores_are_logged_without_the_secret(tmp_path):
    with Server(tmp_path) as server:
        operator = server.http.post("/v1/keys", json={"role": "admin", "all_projects": True}).json()
        server.http.headers.update(bearer(operator["key"]))
        key = server.http.post("/v1/keys", json={"role": "read", "project": "shop"}).json()
        server.http.delete(f"/v1/keys/{key['id']}").raise_for_status()
        server.http.post("/v1/deletions", json={"session_ids": ["s"]}).raise_for_status()
        (tmp_path / "backup").write_bytes(server.http.get("/v1/backup").content)
    events = events_in(log := server.log.read_text())
    assert list(events) == ["key_created", "key_revoked", "deleted", "backup_started", "backup_finished"]
    for name in ("key_created", "key_revoked"):
        assert [events[name][field] for field in ("key_id", "role", "project")] == [key["id"], "read", "shop"]
    assert operator["key"][-30:] not in log and key["key"][-30:] not in log

    restored = run_steplens("restore", tmp_path / "backup", "--data", tmp_path / "new")
    assert events_in(restored.stderr)["restore_finished"]["file"] == str(tmp_path / "backup")
    made = run_steplens("keys", "create", "--role", "admin", "--all-projects", "--data", tmp_path / "new")
    assert made.stdout.startswith(f"slk_{events_in(made.stderr)['key_created']['key_id']}")
    assert made.stdout.strip()[-30:] not in made.stderr
