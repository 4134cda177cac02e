import threading
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from steplens.schemas.errors import Conflict, InvalidInput, NotFound
from tests.support.agent import Agent, echo_cases, finished, make_set, start
from tests.support.judging import blaming, lookup, session
from tests.support.model import Model
from tests.support.server import Server
from tests.support.stored import erased, everything_in
from tests.support.telemetry import reply, send, span
from tests.support.waiting import until


@pytest.fixture
def marker():
    return f"marker{uuid4().hex}"


def ids(client, **filters):
    return sorted(each.session_id for each in client.sessions(**filters))


def test_a_thousand_sessions_leave_every_table(tmp_path, marker):
    with Model() as model, Server(tmp_path, **model.server_settings(automatic=False)) as server:
        model.respond = blaming(marker)
        client, other = server.client("shop"), server.client("other")
        client.log([session(f"old-{n}", environment="old") for n in range(999)] + [session("kept")])
        client.log(session(f"id-{marker}", lookup(1, marker), environment="old"))
        other.log(session("old-1", environment="old"))
        client.annotate(f"id-{marker}", verdict="bad", reason=marker)
        client.request("POST", "/v1/rescore", session_id=f"id-{marker}")
        until(lambda: client.http.get(f"/v1/sessions/id-{marker}?source=judge").json().get("verdict") == "bad")
        assert marker in client.request("GET", "/v1/judge/call", session_id=f"id-{marker}").text

        response = client.request("DELETE", "/v1/sessions", environment="old")
        assert (response.status_code, response.json()["sessions"], response.json()["state"]) == (202, 1000, "erasing")
        assert ids(client) == ["kept"] and {each.session_id for each in client.interactions()} == {"kept"}
        assert marker not in client.request("GET", "/v1/export").text
        assert client.http.get("/v1/judge/call", params={"session_id": f"id-{marker}"}).status_code == 404
        erased(client, response)
        everything = everything_in(server)
        assert marker.encode() not in everything and b"old-998" not in everything and b"kept" in everything
        assert (ids(client), ids(other)) == (["kept"], ["old-1"])


def test_a_judge_that_answers_late_leaves_nothing(tmp_path, marker):
    answering = threading.Event()
    with Model() as model, Server(tmp_path, **model.server_settings()) as server:
        model.respond = lambda request: answering.wait() and blaming(marker)(request)
        client = server.client("shop")
        client.log(session("s", lookup(1, marker)))
        until(lambda: model.requests)
        response = client.request("DELETE", "/v1/sessions/s")
        answering.set()
        until(lambda: client.request("GET", "/v1/judge").json()["spent"]["calls"])
        erased(client, response)
        assert marker.encode() not in everything_in(server)


def test_a_pending_session_does_not_come_back(server, client, marker):
    client.log([session(f"busy-{n}") for n in range(300)])
    send(client, span(1, 1, attributes=reply(marker) | {"session.id": "traced"}))
    client.log(session("logged", lookup(1, marker)))
    response = client.request("POST", "/v1/deletions", {"session_ids": ["traced", "logged", "unknown"]})
    assert erased(client, response)["sessions"] == 2
    assert client.wait_until_scored().sessions == 300
    assert marker.encode() not in everything_in(server)


def test_what_is_sent_afterwards_is_a_new_session(server, client, marker):
    client.log(session("s", lookup(1, marker)))
    client.wait_until_scored()
    response = client.request("DELETE", "/v1/sessions/s")
    client.log(session("s", lookup(2, "fresh")))
    erased(client, response)
    assert [each.tool_response for each in client.interactions(session_id="s", expand=True)] == ["fresh"]
    assert marker.encode() not in everything_in(server)


def test_a_neighbour_in_the_same_trace_keeps_its_data(server, client, marker):
    send(client, span(1, 1, attributes=reply(marker) | {"session.id": "a"}), span(1, 2, 1, reply(marker)))
    send(client, span(1, 3, attributes=reply("Mine?") | {"session.id": "b"}), span(1, 4, 1, reply(marker)))
    send(client, span(2, 5, attributes=reply("Mine too?") | {"session.id": "b"}))
    client.annotate("b", verdict="bad", reason="noted")
    client.wait_until_scored()
    before = list(client.interactions(session_id="b", expand=True))
    response = client.request("DELETE", "/v1/sessions/a")
    assert ids(client) == ["b"]
    assert [each["name"] for each in client.request("GET", "/v1/spans", session_id="b").json()["items"]] == [
        "span 3",
        "span 5",
    ]
    erased(client, response)
    assert ids(client) == ["b"] and client.session("b").verdict == "bad"
    assert list(client.interactions(session_id="b", expand=True)) == before
    assert marker.encode() not in everything_in(server)


def test_rows_from_before_a_late_span_renamed_the_session_go_too(server, client, marker):
    send(client, span(1, 2, 1, reply(marker)))
    client.annotate((1).to_bytes(16).hex(), verdict="bad", reason=marker)
    send(client, span(1, 1, attributes={"session.id": "named"}))
    client.wait_until_scored()
    erased(client, client.request("DELETE", "/v1/sessions/named"))
    assert marker.encode() not in everything_in(server)


def test_other_versions_of_a_session_stay(server, client, marker):
    client.log([session("s", lookup(1, marker), version="1"), session("s", lookup(2, marker))])
    client.log(session("s", lookup(3, "second"), version="2"))
    client.annotate("s", version="1", verdict="bad", reason=marker)
    erased(client, client.request("DELETE", "/v1/sessions", version="1"))
    assert [(each.version, each.tool_response) for each in client.interactions()] == [("2", "second")]
    assert marker.encode() not in everything_in(server)


def test_cases_made_from_a_session_go_with_what_runs_made_of_them(server, client, marker):
    client.log(session("s", lookup(1, request=marker)))
    client.wait_until_scored()
    with Agent(lambda call: str(call.inputs)) as agent:
        path = make_set(client, agent.url, echo_cases(1))
        client.request("POST", f"{path}/cases/from_session", {"session_id": "s"})
        run = start(client, path)
        assert marker in str(finished(client, run))
    response = client.request("DELETE", "/v1/sessions/s")
    for read in (run, f"{run}/cases", f"{path}/cases"):
        text = client.request("GET", read).text
        assert marker not in text and "word 0" in text
    erased(client, response)
    assert marker.encode() not in everything_in(server) and len(ids(client)) == 1


def test_a_project_goes_whole(server, client, project, marker):
    with server.client(f"{project}-other") as other, Agent() as agent:
        other.log(session("s"))
        client.log(session("s", lookup(1, marker)))
        client.request("PUT", "/v1/retention", {"days": 30})
        client.request("POST", "/api/v1/applications", {"name": project, "description": marker})
        path = make_set(client, agent.url, [{"inputs": {"message": marker}}], name=marker)
        agent.open.clear()
        run = start(client, path)
        with pytest.raises(Conflict, match="under way"):
            client.request("DELETE", f"/v1/projects/{project}")
        agent.open.set()
        finished(client, run)
        send(client, span(1, 1, attributes=reply(marker)))
        response = client.request("DELETE", f"/v1/projects/{project}")
        assert (client.status().spans, ids(client), client.http.get(path).status_code) == (0, [], 404)
        client.log(session("later"))
        erased(client, response)
        assert marker.encode() not in everything_in(server)
        assert (ids(client), ids(other)) == (["later"], ["s"])
        assert client.request("GET", "/v1/retention").json() == {"days": None}


@pytest.mark.parametrize(
    "query", [{}, {"source": "offline"}, {"q": ""}, {"verdict": "good", "tool": ""}, {"typo": "1"}]
)
def test_a_filter_that_could_be_a_slip_is_refused(client, query):
    with pytest.raises(InvalidInput):
        client.request("DELETE", "/v1/sessions", **query)


def test_an_id_must_tell_which_session_is_meant(server, client, project, marker):
    with server.client() as anywhere, server.client(f"{project}-other") as other:
        client.log(session(marker))
        other.log(session(marker))
        anywhere.wait_until_scored()
        with pytest.raises(InvalidInput, match="several"):
            anywhere.request("DELETE", f"/v1/sessions/{marker}")
        other.request("DELETE", f"/v1/sessions/{marker}")
        assert anywhere.request("DELETE", f"/v1/sessions/{marker}").json()["project"] == project
        with pytest.raises(NotFound):
            client.request("DELETE", f"/v1/sessions/{marker}")


def test_retention_is_off_until_it_is_set_and_counts_from_the_end(server, client, project, marker):
    def aged(name, began, ended, response="in stock"):
        times = {"started_at": datetime.now(UTC) - timedelta(began), "ended_at": datetime.now(UTC) - timedelta(ended)}
        return session(name, lookup(1, response), **times)

    with server.client(f"{project}-other") as other:
        other.log(aged("old", 40, 40))
        client.log([aged("old", 40, 40, marker), aged("long", 40, 2), aged("new", 2, 2)])
        assert client.wait_until_scored().sessions == 3
        client.request("PUT", "/v1/retention", {"days": 30})
        until(lambda: [d for d in client.request("GET", "/v1/deletions").json()["items"] if d["state"] == "done"])
        assert (ids(client), ids(other)) == (["long", "new"], ["old"])
    assert marker.encode() not in everything_in(server)


def test_a_deletion_outlasts_a_crash(tmp_path, marker):
    with Server(tmp_path) as server:
        client = server.client("shop")
        client.log([session("s", lookup(1, marker)), session("kept")])
        client.wait_until_scored()
        client.log([session("later")])
        client.wait_until_scored()
        response = client.request("DELETE", "/v1/sessions/s")
        server.kill()
        server.start()
        assert ids(client) == ["kept", "later"]
        erased(client, response)
        assert marker.encode() not in everything_in(server)


def test_a_person_is_deleted_by_the_address_that_was_sent_whether_masked_or_not(tmp_path):
    def log(server, name, user, text="Hello"):
        steps = [{"type": "generation", "input": text, "output": "Hello"}]
        server.client().log({"session_id": name, "metadata": {"user": user}, "interactions": steps})

    with Server(tmp_path) as server:
        log(server, "plain", "buyer@example.com")
    with Server(tmp_path, mask_patterns="email") as server:
        log(server, "masked", "buyer@example.com")
        log(server, "mentioned", "nobody", "Write to buyer@example.com today")
        log(server, "other", "seller@example.com", "Write to seller@example.com today")
        preview = server.http.post("/v1/deletions/preview", params={"metadata": "user=buyer@example.com"}).json()
        assert preview == {"project": "default", "sessions": 2}
        assert server.http.delete("/v1/sessions", params={"metadata": "user=buyer@example.com"}).json()["sessions"] == 2
        assert server.http.delete("/v1/sessions", params={"q": "Buyer@example.com"}).json()["sessions"] == 1
        assert [each["session_id"] for each in server.http.get("/v1/sessions").json()["items"]] == ["other"]
    assert "project='default' of='sessions' sessions=2" in server.log.read_text()
