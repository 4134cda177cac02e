from tests.support.server import Server


def test_a_person_is_deleted_by_the_address_that_was_sent_whether_masked_or_not(tmp_path):
    def log(server, name, user, text="Hello"):
        steps = [{"type": "generation", "input": text, "output": "Hello"}]
        server.client().log({"session_id": name, "metadata": {"user": user}, "interactions": steps})

    with Server(tmp_path) as server:
        log(server, "plain", "ann@example.com")
    with Server(tmp_path, mask_patterns="email") as server:
        log(server, "masked", "ann@example.com")
        log(server, "mentioned", "nobody", "Write to ann@example.com today")
        log(server, "other", "bob@example.com", "Write to bob@example.com today")
        assert server.http.delete("/v1/sessions", params={"metadata": "user=ann@example.com"}).json()["sessions"] == 2
        assert server.http.delete("/v1/sessions", params={"q": "Ann@example.com"}).json()["sessions"] == 1
        assert [each["session_id"] for each in server.http.get("/v1/sessions").json()["items"]] == ["other"]
    assert "project='default' of='sessions' sessions=2" in server.log.read_text()
