"""What needs no browser: errors, headers, scoping and size."""

import ast
import html
import re

import pytest

from steplens.ui.wording import highlighted, percent, reason
from tests.support.agent import Agent, Reply, echo_cases, finished, make_set, start
from tests.support.judging import lookup, reply, session
from tests.support.telemetry import bad_session, good_session

PAGES = ("/", "/failures", "/sessions", "/review", "/review/agreement", "/evaluations", "/compare", "/setup")


@pytest.mark.parametrize(
    ("url", "status", "cause"),
    [
        ("/sessions?verdict=fine", 422, "verdict"),
        ("/sessions?colour=red", 422, "colour: unknown field"),
        ("/sessions?cursor=x", 422, "cursor"),
        ("/?period=1y", 422, "period: one of 24h"),
        ("/failure", 422, "fault"),
        ("/session?session_id=nobody", 404, "there is no session"),
        ("/evaluations/runs/none", 404, "there is no evaluation run"),
        ("/evaluations/runs/none?cursor=-1", 422, "cursor"),
        ("/nowhere", 404, "There is no page"),
    ],
)
def test_an_error_is_a_page_that_names_the_cause(client, url, status, cause):
    response = client.http.get(url, headers={"accept": "text/html"})
    assert (response.status_code, response.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert cause in re.search('<p role="alert">(.*)</p>', response.text)[1]


def test_the_api_keeps_its_own_errors_and_document(server):
    assert server.http.get("/v1/nowhere").json() == {"detail": "Not Found"}
    assert not server.http.get("/openapi.json").json()["paths"].keys() & {*PAGES, "/session", "/static/{name}"}


def test_every_page_works_empty_and_with_odd_sessions_under_a_strict_policy(client, log):
    def check(*paths):
        for path in paths:
            response = client.http.get(path)
            assert response.status_code == 200, path
            assert "default-src 'none'" in (policy := response.headers["content-security-policy"])
            assert "unsafe" not in policy

    check(*PAGES)
    log(
        {"session_id": "empty", "interactions": [], "started_at": "1970-01-02T00:00:00Z"},
        session("blank", {"type": "tool_use"}, {"type": "generation", "scores": {"tone": 0.1}}),
    )
    check(*PAGES, "/?period=24h", "/?source=user&by=project", "/?until=1970-01-01", "/?since=2200-01-01&by=environment")
    check(*(f"/session{part}?session_id=blank" for part in ("", "/prompt", "/spans", "/case")))
    check("/session?session_id=empty", "/session?session_id=blank&source=judge", "/failure?fault=none")


def test_a_project_sees_nothing_of_another(server, client, log):
    log(bad_session("private-session"))
    with Agent() as agent:
        path = make_set(client, agent.url, echo_cases(1), name="private-set")
        run = f"/evaluations/runs/{finished(client, start(client, path))['id']}"
    own_set = f"/evaluations/sets/{path.rpartition('/')[2]}"
    with server.client("stranger") as stranger:
        for page in PAGES:
            assert not re.search("private-|get_climate", stranger.http.get(page).text)
        for page in (own_set, f"{own_set}/runs", run, "/session?session_id=private-session"):
            assert (client.http.get(page).status_code, stranger.http.get(page).status_code) == (200, 404)
        forms = [f"{own_set}/{action}" for action in ("rubric", "delete", "cases", "runs")]
        [own_agent] = client.request("GET", "/v1/agent_configs").json()["items"]
        forms.append(f"/evaluations/agents/{own_agent['id']}")
        assert stranger.http.get(forms[-1]).status_code == 404
        forms += [f"/session/{action}?session_id=private-session" for action in ("annotate", "rescore", "case")]
        assert {stranger.http.post(form).status_code for form in forms} == {404}


def test_an_annotation_stays_with_its_version_and_needs_no_script(client, log):
    log(good_session("s", version="v1"), good_session("s", version="v2"))
    response = client.http.post("/session/annotate?session_id=s&version=v2", data={"verdict": "bad"})
    assert response.status_code == 303
    client.wait_until_scored()
    assert {each.version: each.verdict for each in client.sessions()} == {"v1": "good", "v2": "bad"}


def test_sessions_with_no_version_can_be_picked_out(client, log):
    log(good_session("versioned"), good_session("bare", version=None))
    [link] = re.findall(r'<a href="([^"]+)">\(none\)</a>', client.http.get("/").text)
    assert re.findall(r"session_id=(\w+)", client.http.get(html.unescape(link)).text) == ["bare"]


def test_an_edit_keeps_the_type_of_what_it_leaves_alone(client):
    with Agent() as agent:
        path = make_set(client, agent.url, [{"inputs": "{{name}}", "expected_output": 42}])
    [case] = client.request("GET", f"{path}/cases").json()["items"]
    form = {"name": "renamed", "inputs": "{{name}}", "expected_output": "42"}
    client.http.post(f"/evaluations/sets/{path.rpartition('/')[2]}/cases/{case['id']}", data=form)
    assert client.request("GET", f"{path}/cases").json()["items"] == [case | {"name": "renamed"}]


def test_a_run_shows_its_weak_results_and_what_changed(client):
    def respond(call):
        return {"word 3": "wrong", "word 58": Reply(status=500)}.get(call.inputs["message"], call.inputs["message"])

    def rows(url):
        page = client.http.get(url).text
        following = [html.unescape(link) for link in re.findall(r'href="([^"]*cursor=[1-9][^"]*)"', page)]
        return list(map(int, re.findall(r'id="result-(\d+)"', page))), following

    with Agent(respond) as agent:
        path = make_set(client, agent.url, echo_cases(60))
        first = finished(client, start(client, path))["id"]
        agent.respond = lambda call: respond(call) if call.inputs["message"] == "word 0" else "wrong"
        client.request("PATCH", path, {"rubric": "Another."})
        second = finished(client, start(client, path))["id"]
    assert rows(f"/evaluations/runs/{first}?weak=true") == ([3, 58], [])
    numbers, [following] = rows(f"/evaluations/runs/{second}?weak=true")
    assert (numbers, rows(following)[0]) == (list(range(1, 51)), list(range(51, 60)))
    runs = client.http.get(f"/evaluations/sets/{path.rpartition('/')[2]}/runs").text
    assert [runs.count(words) for words in ("1 unanswered", "Completed", "Set changed", "Agent changed")] == [
        1,
        1,
        1,
        0,
    ]


def test_huge_payloads_and_inline_images_stay_out_of_pages(client, log):
    image = "data:image/png;base64," + "A" * 1_000_000
    log(session("s", lookup(1, "Error: " + "word " * 200_000, f"See {image}"), reply(request=f"See {image}")))
    for path in ("/sessions", "/failures", "/review", "/session?session_id=s"):
        assert len(client.http.get(path).raise_for_status().content) < 60_000


def test_the_python_of_every_framework_parses(server):
    names = re.findall(r"framework=([\w-]+)", server.http.get("/setup").text)
    pages = [server.http.get("/setup", params={"framework": name, "project": 'it\'s "é"'}).text for name in names]
    snippets = [html.unescape(code) for page in pages for code in re.findall("<pre[^>]*>(.*?)</pre>", page, re.S)]
    programs = [code for code in snippets if code.startswith(("from ", "import steplens"))]
    assert len(programs) > len(names)
    for code in programs:
        ast.parse(code)


def test_evidence_is_marked_and_stays_text():
    assert highlighted("a<b>cd&e", ["<b>c", "cd", "", "absent"]) == "a<mark>&lt;b&gt;cd</mark>&amp;e"
    assert reason("`<x>` is <wrong>") == "<code>&lt;x&gt;</code> is &lt;wrong&gt;"


def test_a_rare_failure_does_not_read_as_none():
    assert [percent(share) for share in (0, 0.001, 0.999, 1)] == ["0%", "<1%", ">99%", "100%"]
