"""Walks the application's own table of routes with each kind of key, against a project that holds the marker.

Each request is also sent with that project's own key, where it must work: a malformed request would prove nothing.
A new route that needs a query or a body gets one in `Target.query` or `Target.body`.
"""

import re
from contextlib import closing
from typing import NamedTuple

import pytest
from fastapi.routing import iter_route_contexts

from steplens.sdk.client import Client
from steplens.server.app import create_app
from steplens.settings import Settings
from steplens.storage.store import Store
from tests.support.agent import Agent, finished, make_set, start
from tests.support.judging import lookup, session
from tests.support.model import Model
from tests.support.server import OPERATOR, Server, bearer
from tests.support.stored import erased
from tests.support.telemetry import PROTOBUF, bad_session, export, reply, send, span
from tests.support.waiting import until

MARKER = "zqmarker"
OWNER, INTRUDER = "victim", "intruder"
VERSION = "/api/v1/application-versions/{version_id}"

PUBLIC = {"GET /healthz", "GET /signin", "POST /signin", "POST /signout", "GET /static/{name}"}
FOR_ALL_PROJECTS = {"GET /metrics", "GET /v1/backup"}
SETS_AGENT = re.compile(r"(POST|PUT|PATCH) .*/agent_configs.*|POST /evaluations/agents(/{agent_id})?")
FOR_INGEST_AND_READ = {
    *("GET /v1/status", "GET /openapi.json", "POST /v1/evaluate", f"POST {VERSION}/interactions/complete-status"),
    *(f"GET /api/v1/{path}" for path in ("backend-version", "applications", "applications-extended")),
    *(f"GET /api/v1/applications/{{application_id}}/{path}" for path in ("versions", "interaction-types")),
    "GET /api/v1/application-versions",
}
FOR_INGEST = {
    *(f"POST /v1/{path}" for path in ("traces", "logs", "sessions", "annotations", "import")),
    *(f"POST /api/v1/{path}" for path in ("applications", "application-versions", "interactions", "span-interactions")),
    *(f"POST /api/v1/applications/{{application_id}}/{path}" for path in ("versions", "interaction-types")),
    *("POST /api/public/otel/v1/traces", "PUT /api/v1/annotations", "PUT /api/v1/application-versions"),
    *(f"POST {VERSION}/interactions", f"POST {VERSION}/span-interactions", f"PUT {VERSION}"),
    *(f"PUT {VERSION}/interactions/{{name}}", f"PATCH {VERSION}/session-property-values"),
}


class Route(NamedTuple):
    method: str
    path: str

    def __str__(self):
        return f"{self.method} {self.path}"

    @property
    def only_reads(self):
        return self.method == "GET" or self.path.endswith(("-by-filter", "/complete-status"))

    def admits(self, role):
        """A key of one project."""
        name = str(self)
        if name in FOR_ALL_PROJECTS or SETS_AGENT.fullmatch(name):
            return False
        if role == "admin" or name in PUBLIC | FOR_INGEST_AND_READ:
            return True
        return name in FOR_INGEST if role == "ingest" else self.only_reads and self.path != "/v1/keys"


class Target:
    """The owner's data, in every store, and a request about it for each route."""

    def __init__(self, server, agent_url):
        self.server, self.agent_url = server, agent_url
        self.client = client = Client(server.url, project=OWNER, api_key=OPERATOR)

        def post(path, body):
            return client.request("POST", path, body).json()

        failing = bad_session("s", version="1", environment=MARKER, metadata={MARKER: MARKER})
        failing["interactions"][0] |= {"input": MARKER, "action": f'{MARKER}(city="Oslo")'}
        client.log([failing, session("t", lookup(1, MARKER), version="2"), session("u", version=MARKER)])
        send(client, span(1, 1, attributes=reply(MARKER) | {"session.id": "s"}), resource={"service.version": "1"})
        client.annotate("s", verdict="bad", reason=MARKER)
        client.set_rules({"ignored_properties": [MARKER]})
        client.request("PUT", "/v1/rubrics/tone", {"question": MARKER})
        client.request("PUT", "/v1/retention", {"days": 36_000})
        client.log(session("gone"))
        deletion = erased(client, client.request("DELETE", "/v1/sessions/gone"))
        application = post("/api/v1/applications", {"name": OWNER, "description": MARKER})["id"]
        version = post(f"/api/v1/applications/{application}/versions", {"name": "1", "description": MARKER})["id"]
        post(f"/api/v1/applications/{application}/interaction-types", {"name": MARKER})
        logged = {"user_interaction_id": "i", "session_id": "d", "input": MARKER, "output": MARKER}
        post(f"/api/v1/application-versions/{version}/interactions", {"interactions": [logged]})
        agent = {"url": agent_url, "description": MARKER, "name": MARKER}
        path = make_set(client, agent, [{"inputs": {"message": MARKER}, "expected_output": MARKER}], name=MARKER)
        run = finished(client, start(client, path))
        client.wait_until_scored()
        client.request("POST", "/v1/rescore", force=True)
        until(lambda: not client.request("GET", "/v1/judge").json()["owed"])
        client.wait_until_scored()
        self.ids = {
            "session_id": "s",
            "application_id": application,
            "version_id": version,
            "agent_id": run["agent_config_id"],
            "set_id": run["eval_set_id"],
            "case_id": run["results"][0]["case_id"],
            "run_id": run["id"],
            "deletion_id": deletion["id"],
            "key_id": post("/v1/keys", {"role": "read", "name": MARKER})["id"],
        }

    def ask(self, route, key, *, naming=True):
        names = {"/static": "base.css", "/v1/rubrics": "tone", "/v1/projects": OWNER, "/api": "i"}
        name = next((name for start, name in names.items() if route.path.startswith(start)), None)
        headers = bearer(key)
        query, body = self.query(route), {} if route.method == "GET" else self.body(route)
        if naming:
            headers["x-steplens-project"], query["project"] = OWNER, OWNER
        url = route.path.format(**self.ids, name=name)
        return self.server.http.request(
            route.method, url, params=query, headers=headers | body.pop("headers", {}), **body
        )

    def query(self, route):
        run = self.ids["run_id"]
        return _first(
            route,
            {
                "GET /session/span": {"session_id": "s", "span": f"{1:032x}-{1:016x}"},
                r"\w+ /session(/.*)?|GET /v1/(spans|judge/.*)|POST /v1/rescore": {"session_id": "s"},
                "GET /v1/comparisons/runs": {"baseline": run, "candidate": run},
                "GET (/compare|/v1/comparisons/versions)": {"baseline": "1", "candidate": "2"},
                "GET /failure": {"fault": "unknown_tool", "tool": MARKER},
                "GET /v1/stats": {"group_by": "environment"},
                "DELETE /v1/sessions": {"version": "2"},
            },
        )

    def body(self, route):
        ids, case, sent = self.ids, {"inputs": "planted"}, session("s", lookup(7, "planted"), project=OWNER)
        spans = export(span(1, 9, 1, reply("planted")), resource={"openinference.project.name": OWNER})
        agent, made = (
            {"name": "planted", "url": self.agent_url},
            {"name": "planted", "agent_config_id": ids["agent_id"]},
        )
        by_name = {"app_name": OWNER, "version_name": "1"}
        console_span = {"name": "planted", "context": {"trace_id": f"0x{5:032x}", "span_id": f"0x{5:016x}"}}
        version = dict.fromkeys(("app_version_id", "application_version_id"), ids["version_id"])
        if not route.path.startswith(("/v1", "/api", "/ai")) or route.path.endswith("/upload"):
            return _first(
                route,
                {
                    ".*/upload": {"files": {"file": ("cases.jsonl", b'{"inputs": "planted"}')}},
                    ".* /signin": {"data": {"key": "planted"}},
                    ".*/annotate": {"data": {"verdict": "good"}},
                    ".*/session/case": {"data": {"set_id": ids["set_id"]}},
                    ".*/agents(/{agent_id})?": {"data": agent},
                    ".*/sets": {"data": made},
                    ".*/cases(/{case_id})?": {"data": case},
                },
            )
        if route.path.endswith(("/traces", "/logs")):
            return {"content": spans if route.path.endswith("/traces") else b"", "headers": PROTOBUF}
        body = _first(
            route,
            {
                "POST /v1/(sessions|evaluate)": sent,
                "POST /v1/annotations": {"session_id": "s", "project": OWNER, "verdict": "good"},
                "POST /v1/import": [{"kind": "session", "project": OWNER, "data": sent}],
                "POST /v1/keys": {"role": "admin", "project": OWNER},
                "POST /v1/deletions": {"session_ids": ["u"], "project": OWNER},
                "PUT /v1/retention": {"days": 30_000},
                "PUT /v1/rubrics/.*": {"question": "planted"},
                "POST .*/agent_configs": agent | {"project": OWNER},
                "POST .*/evaluation_sets": made,
                "POST .*/evaluation_results": {"name": "planted", "agent": agent, "cases": [case]},
                "(PUT|PATCH) .*/(agent_configs|evaluation_sets)/.*": {"name": "planted"},
                "POST .*/cases": case,
                "POST .*/from_session": {"session_id": "s"},
                "POST /api/v1/applications": {"name": OWNER, "versions": [{"name": "planted"}]},
                "POST /api.*(versions|types)": {"name": "planted", "application_id": ids["application_id"]},
                "PUT /api/v1/application-versions(/{version_id})?": version | {"description": "planted"},
                "PUT /api/v1/annotations": version | {"user_interaction_id": "i", "value": "good"},
                "PUT /api.*/interactions/.*": {"output": "planted"},
                "POST /api.*/interactions": by_name | {"interactions": [{"input": "planted", "output": "planted"}]},
                "POST /api.*/span-interactions": by_name | {"spans": [console_span]},
                "DELETE /api.*/interactions|.*/complete-status": {"user_interaction_ids": ["i"], "events_to_check": []},
                "PATCH /api.*": {"session_id": "d", "values": {"planted": 1}},
            },
        )
        return {"json": body}

    def state(self, routes, key, *, naming=True):
        """All that the API shows a key, but for the time of asking and the judge's shared spending."""
        self.client.wait_until_scored()
        shown = [route for route in routes if route.only_reads and route.path.startswith(("/v1", "/api"))]
        texts = {str(route): self.ask(route, key, naming=naming).text for route in shown if route.path != "/v1/judge"}
        return {name: re.sub(r'"(created|updated)_at":"[^"]*"', "", text) for name, text in texts.items()}


def _first(route, samples):
    return next((sample for pattern, sample in samples.items() if re.fullmatch(pattern, str(route))), {})


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    """Reads first, and deletions last, the widest at the very end."""
    settings = Settings(data=tmp_path_factory.mktemp("routes"))
    with closing(Store(settings)) as store:
        table = list(iter_route_contexts(create_app(store, settings).routes))
    found = {Route(method, each.path_format) for each in table for method in each.methods - {"HEAD"}}

    def order(route):
        deletes = route.method == "DELETE" or route.path.endswith(("/delete", "/deletions"))
        return not route.only_reads, deletes, "/projects/" in route.path, "agent" in route.path, -len(route.path), route

    return sorted(found, key=order)


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    with Model() as model, Agent(lambda call: str(call.inputs)) as agent:
        settings = model.server_settings(automatic=False)
        with Server(tmp_path_factory.mktemp("walk"), operator_key=OPERATOR, **settings) as server:
            yield Target(server, agent.url)


@pytest.fixture(scope="module")
def keys(target):
    with Client(target.server.url, api_key=OPERATOR) as operator:
        return {
            (project, role): operator.request("POST", "/v1/keys", {"project": project, "role": role}).json()["key"]
            for project in (OWNER, INTRUDER)
            for role in ("ingest", "read", "admin")
        }


def test_without_a_key_only_the_way_in_answers(routes, target):
    assert len(routes) > 100
    for key in (None, "slk_" + "0" * 48):
        answers = {str(route): target.ask(route, key) for route in routes}
        assert {name for name, answer in answers.items() if "www-authenticate" not in answer.headers} == PUBLIC
        assert {answer.status_code for name, answer in answers.items() if name not in PUBLIC} == {401}


@pytest.mark.parametrize("role", ["ingest", "read", "admin"])
def test_a_role_is_refused_what_is_not_its_own(routes, target, keys, role):
    refused = {str(r): target.ask(r, keys[OWNER, role]).status_code for r in routes if not r.admits(role)}
    assert set(refused.values()) == {403}, refused


def test_the_owner_can_read_it_all(routes, target, keys):
    answers = {str(r): target.ask(r, keys[OWNER, "read"]) for r in routes if r.only_reads and r.admits("read")}
    assert not {name: answer.text[-300:] for name, answer in answers.items() if answer.status_code != 200}
    assert sum(MARKER in answer.text for answer in answers.values()) > len(answers) / 2


@pytest.fixture(scope="module")
def namesakes(target, keys):
    """The intruder's sessions have the owner's ids, so that a look-up by id alone would find one of two."""
    with Client(target.server.url, api_key=keys[INTRUDER, "admin"]) as intruder:
        intruder.log([session("s", version="1", started_at=1), session("t", version="2", started_at=1)])
        intruder.wait_until_scored()


@pytest.mark.usefixtures("namesakes")
def test_an_answer_does_not_depend_on_who_asked_the_same_before(routes, target, keys):
    """The server keeps answers until the next write. Counts and means would leak without showing the marker."""

    def asked_in_turn(*projects):
        with Client(target.server.url, project="bystander", api_key=OPERATOR) as bystander:
            bystander.log(session(f"before-{projects[0]}"))
            bystander.wait_until_scored()
        return {project: target.state(routes, keys[project, "read"], naming=False) for project in projects}

    assert asked_in_turn(OWNER, INTRUDER) == asked_in_turn(INTRUDER, OWNER)


@pytest.mark.usefixtures("namesakes")
def test_another_projects_keys_see_nothing_and_change_nothing(routes, target, keys):
    before = target.state(routes, keys[OWNER, "admin"])
    problems = []
    for route in routes:
        roles = [role for role in ("ingest", "read", "admin") if route.admits(role)]
        for role, naming in [*((role, True) for role in roles[:1]), *(("admin", False) for _ in roles[:1])]:
            if route.only_reads:  # so that the server has the owner's answer at hand
                target.ask(route, keys[OWNER, role], naming=naming)
            answer = target.ask(route, keys[INTRUDER, role], naming=naming)
            # A page may repeat what it was asked.
            shows = MARKER in answer.text and MARKER not in str(answer.url)
            names_owner = not naming and route.method == "GET" and OWNER in answer.text
            is_held_back = answer.status_code == 403 and "this needs a key" in answer.text
            if shows or names_owner or is_held_back or answer.status_code >= 500:
                problems.append((str(route), role, answer.status_code, answer.text[:200]))
    assert not problems
    assert target.state(routes, keys[OWNER, "admin"]) == before


def test_another_project_pays_for_its_own_judging(target, keys):
    """An answer from the cache would tell it that the owner holds the same text."""
    for key, is_cached in ((keys[OWNER, "admin"], True), (keys[INTRUDER, "admin"], False)):
        with Client(target.server.url, api_key=key) as client:
            client.log(session("copy", lookup(1, MARKER)))
            client.wait_until_scored()
            estimate = client.request("GET", "/v1/rescore/estimate", session_id="copy").json()
            assert bool(estimate["cached_calls"]) == is_cached


def test_the_same_writes_work_for_the_owner(routes, target, keys):
    """The deletions that have several paths find their object gone the second time, and ended runs stay ended."""
    failed = {}
    for route in routes:
        if route.only_reads or route.path == "/signin":
            continue
        role = next((role for role in ("ingest", "read", "admin") if route.admits(role)), None)
        answer = target.ask(route, keys[OWNER, role] if role else OPERATOR)
        is_repeated = answer.status_code == 404 and (route.method == "DELETE" or route.path.endswith("/delete"))
        if answer.status_code >= 400 and answer.status_code != 409 and not is_repeated:
            failed[str(route)] = answer.status_code, answer.text[-300:]
    assert not failed
