import json
from base64 import b64encode

import grpc
import httpx
import pytest
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from typer.testing import CliRunner

from steplens.cli.main import app
from steplens.sdk.client import Client
from tests.support.programs import run_program
from tests.support.server import OPERATOR, Server, bearer
from tests.support.stored import everything_in
from tests.support.telemetry import PROTOBUF, export, span
from tests.support.waiting import until

PAGE = {"accept": "text/html"}


def steplens(*arguments, key="", status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), env={"STEPLENS_API_KEY": key}, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def make(server, by=OPERATOR, **fields):
    return server.http.post("/v1/keys", json=fields, headers=bearer(by))


def status_for(server, key):
    return server.http.get("/v1/status", headers=bearer(key)).status_code


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("locked"), operator_key=OPERATOR, admins_set_agents=True) as server:
        yield server


@pytest.fixture
def key_for(locked, project):
    return lambda role: make(locked, project=project, role=role).json()["key"]


def test_with_no_keys_any_token_will_do(server):
    for authorization in ("Basic any-token", "Bearer any-token", "Basic cGs6c2s="):
        assert server.http.get("/v1/status", headers={"authorization": authorization}).status_code == 200
    assert server.http.get("/signin").headers["location"] == "/"


def test_the_first_key_locks_the_server_for_good(tmp_path):
    with Server(tmp_path, clickhouse_url="") as server:
        create, url = ("keys", "create", "--role", "admin"), ("--url", server.url)
        assert "--all-projects" in steplens(*create, "--project", "shop", *url, status=2).stderr
        key = steplens(*create, "--all-projects", *url).stdout.strip()
        assert "needs an API key" in steplens("keys", "list", *url, status=2).stderr
        assert "(all)" in steplens("keys", "list", *url, key=key).stdout
        [listed] = json.loads(steplens("keys", "list", "--json", *url, key=key).stdout)
        assert key.startswith(f"slk_{listed['id']}") and key[-30:].encode() not in everything_in(server, key)
        assert "curly quote" in steplens("keys", "list", *url, key=f"“{key}”", status=2).stderr
        leaked = steplens(*create, "--all-projects", *url, key=key).stdout.strip()
        steplens("keys", "revoke", f" {leaked}\n", *url, key=key)
        assert (status_for(server, leaked), status_for(server, key)) == (401, 200)
        steplens("keys", "revoke", listed["id"], *url, key=key)
        assert (status_for(server, key), server.http.get("/v1/status").status_code) == (401, 401)
        assert "already serving" in steplens(*create, "--all-projects", "--data", server.data, status=2).stderr
        server.stop()
        another = steplens(*create, "--all-projects", "--data", server.data).stdout.strip()
        server.start()
        assert [status_for(server, each) for each in (key, "none", another)] == [401, 401, 200]


def test_only_making_a_key_makes_a_data_directory(tmp_path):
    assert "no data directory" in steplens("keys", "list", "--data", tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())
    create = ("keys", "create", "--role", "admin", "--all-projects", "--data", tmp_path)
    assert ["a new data directory" in steplens(*create).stderr for _ in range(2)] == [True, False]


def test_listening_beyond_loopback_needs_a_key(tmp_path):
    server = Server(tmp_path, host="0.0.0.0")
    with pytest.raises(RuntimeError, match=r"steplens keys create .* STEPLENS_OPERATOR_KEY"):
        server.start()


def test_each_clients_way_of_sending_a_key(locked, key_for):
    key = key_for("ingest")

    def status(authorization):
        headers = PROTOBUF | {"authorization": authorization}
        return locked.http.post("/api/public/otel/v1/traces", content=export(span(1, 1)), headers=headers).status_code

    pair = b64encode(f"pk-lf-any:{key}".encode()).decode()
    assert {status(each) for each in (f"Bearer {key}", f"bearer  {key}", f"Basic {key}", f"Basic {pair}")} == {200}
    malformed = (key, "Basic", "Basic ====", "Basic /w==", b"Basic \xe9", f"Bearer {pair}")
    assert set(map(status, malformed)) == {401}


def test_a_projects_admin_makes_keys_for_that_project_alone(locked, key_for, project):
    admin = key_for("admin")
    assert make(locked, admin, role="read").json()["project"] == project
    assert make(locked, admin, role="read", project="another").status_code == 403
    assert make(locked, admin, role="read", all_projects=True).status_code == 403
    assert make(locked, role="read").status_code == 422
    for_all = make(locked, role="read", all_projects=True).json()
    assert locked.http.delete(f"/v1/keys/{for_all['id']}", headers=bearer(admin)).status_code == 404
    statuses = [
        locked.http.get(path, headers=bearer(for_all["key"])).status_code for path in ("/metrics", "/v1/backup")
    ]
    assert statuses == [200, 403]


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("DELETE", "/v1/projects/another", None),
        ("DELETE", "/v1/sessions/s?project=another", None),
        ("DELETE", "/v1/sessions?project=another&version=1", None),
        ("GET", "/v1/retention?project=another", None),
        ("PUT", "/v1/retention?project=another", {"days": 1}),
        ("PUT", "/v1/rules?project=another", {}),
        ("PUT", "/v1/rubrics/tone?project=another", {"question": "Is it polite?"}),
        ("DELETE", "/v1/rubrics/tone?project=another", None),
        ("POST", "/v1/rescore?project=another", None),
    ],
)
def test_a_setting_or_deletion_that_names_another_project_is_refused(locked, key_for, project, method, path, body):
    answer = locked.http.request(method, path, json=body, headers=bearer(key_for("admin")))
    assert answer.status_code == 403 and f"this key is for the project {project!r}" in answer.text


def test_a_key_is_revoked_by_its_whole_text(locked, key_for):
    key = key_for("read")
    assert locked.http.delete(f"/v1/keys/{key}", headers=bearer(OPERATOR)).is_success
    assert status_for(locked, key) == 401


def test_the_operator_can_let_admins_choose_agents(locked, key_for):
    agent = {"name": "agent", "url": locked.url}
    assert locked.http.post("/v1/agent_configs", json=agent, headers=bearer(key_for("admin"))).status_code == 200


def test_grpc_needs_an_ingest_key_and_keeps_to_its_project(locked, key_for):
    address = f"127.0.0.1:{locked.port - 1}"
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        for service in ("trace.v1.TraceService", "logs.v1.LogsService"):
            call = channel.unary_unary(f"/opentelemetry.proto.collector.{service}/Export")
            for headers, code in (
                ({}, grpc.StatusCode.UNAUTHENTICATED),
                (bearer("wrong"), grpc.StatusCode.UNAUTHENTICATED),
                (bearer(key_for("read")), grpc.StatusCode.PERMISSION_DENIED),
            ):
                with pytest.raises(grpc.RpcError) as refusal:
                    call(export(span(1, 1)), metadata=list(headers.items()))
                assert refusal.value.code() == code
    provider, headers = TracerProvider(), bearer(key_for("ingest")) | {"x-steplens-project": "another"}
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(address, insecure=True, headers=headers)))
    provider.get_tracer("test").start_span("step").end()
    provider.shutdown()
    assert Client(locked.url, api_key=key_for("read")).wait_until_scored().spans == 1
    assert Client(locked.url, project="another", api_key=OPERATOR).status().spans == 0


def test_signing_in_and_out(locked, key_for):
    key = key_for("admin")
    with httpx.Client(base_url=locked.url, headers=PAGE, trust_env=False) as browser:
        assert browser.get("/sessions?verdict=bad").headers["location"] == "/signin?next=%2Fsessions%3Fverdict%3Dbad"
        assert "unknown or revoked" in browser.post("/signin", data={"key": "wrong"}).text
        assert "role read or admin" in browser.post("/signin", data={"key": key_for("ingest")}).text
        assert browser.post("/signin", data={"key": "k" * 2**16}).status_code == 413
        assert browser.post("/signin", data={"key": key}, headers={"origin": "null"}).status_code == 403
        entered = browser.post("/signin", data={"key": key, "next": "/sessions?verdict=bad"})
        cookie = entered.headers["set-cookie"]
        assert entered.headers["location"] == "/sessions?verdict=bad"
        assert "HttpOnly" in cookie and "SameSite=lax" in cookie and key[-30:] not in cookie
        assert "Sign out" in browser.get("/sessions").text
        sources = ({}, {"origin": "https://other.example"}, {"sec-fetch-site": "same-site"}, {"origin": locked.url})
        assert [browser.put("/v1/rules", json={}, headers=each).status_code for each in sources] == [403, 403, 403, 200]
        proof, expiry, signature = browser.cookies["steplens_signin"].split(".")
        browser.post("/signout")
        assert browser.get("/sessions").status_code == 303
    assert status_for(locked, proof) == 401
    for value in (f"{proof}.{int(expiry) + 1}.{signature}", proof, "", "..", b"\xe9.\xe9".decode("latin-1")):
        cookie = {"cookie": f"steplens_signin={value}".encode("latin-1")}
        assert locked.http.get("/v1/status", headers=cookie).status_code == 401


@pytest.mark.parametrize(
    "wanted", ["https://other.example", "//other.example", "/\\other.example", "/\t/other.example"]
)
def test_signing_in_never_leads_to_another_site(locked, wanted):
    with httpx.Client(base_url=locked.url, trust_env=False) as browser:
        assert browser.post("/signin", data={"key": OPERATOR, "next": wanted}).headers["location"] == "/"


def test_keys_and_cookies_hold_in_every_process(tmp_path, installation):
    settings = installation | {"operator_key": OPERATOR}
    with Server(tmp_path / "one", **settings) as one, Server(tmp_path / "other", **settings) as other:
        made = make(one, project="shop", role="read").json()
        until(lambda: status_for(other, made["key"]) == 200)
        cookie = {"cookie": one.http.post("/signin", data={"key": made["key"]}).headers["set-cookie"].partition(";")[0]}
        assert other.http.get("/v1/status", headers=cookie).status_code == 200
        one.http.delete(f"/v1/keys/{made['id']}", headers=bearer(OPERATOR)).raise_for_status()
        assert status_for(one, made["key"]) == 401
        until(lambda: status_for(other, made["key"]) == 401)
        assert other.http.get("/v1/status", headers=cookie).status_code == 401


def test_the_deepchecks_and_langfuse_clients_log_with_an_ingest_key(locked, key_for):
    run_program(
        """
        from deepchecks_llm_client.client import DeepchecksLLMClient
        from deepchecks_llm_client.data_types import ApplicationVersionSchema, EnvType, LogInteraction
        from langfuse import Langfuse

        deepchecks = DeepchecksLLMClient(host=os.environ["HOST"], api_token=os.environ["KEY"])
        deepchecks.create_application("shop", "Q&A", versions=[ApplicationVersionSchema("v1")])
        deepchecks.log_batch_interactions("shop", "v1", EnvType.PROD, [LogInteraction(input="Hi", output="Hello")])
        langfuse = Langfuse(public_key="any", secret_key=os.environ["KEY"], base_url=os.environ["HOST"])
        langfuse.start_observation(name="step").end()
        langfuse.flush()
        """,
        HOST=locked.url,
        KEY=key_for("ingest"),
    )
    status = Client(locked.url, api_key=key_for("read")).wait_until_scored()
    assert (status.sessions, status.spans) == (2, 1)


def test_a_short_operator_key_is_refused_by_name(tmp_path):
    with pytest.raises(RuntimeError, match="STEPLENS_OPERATOR_KEY needs at least 24 characters"):
        Server(tmp_path, operator_key="short").start()
