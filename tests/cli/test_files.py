import csv
import gzip
import io
import json
from pathlib import Path

import pytest

from steplens.ingest.otlp.split import split_export
from steplens.pipeline import batch, exports
from steplens.pipeline.transfer import ExportedSession
from steplens.schemas.session import Interaction
from tests.support.captures import CAPTURES
from tests.support.programs import run_program
from tests.support.server import Server, free_port
from tests.support.telemetry import bad_session, export, good_session, reply, send, span

EXAMPLES = sorted((Path(__file__).parents[2] / "examples" / "files").iterdir())
TELEMETRY = [path for name in ("openai-genai-logs", "vercel-ai-v7") for path in sorted(CAPTURES.glob(f"{name}/0*"))]
TIMES = ("started_at", "ended_at")


def stored(client, ignoring=(), **filters):
    """Every session with its interactions, by id and version."""
    client.wait_until_scored()
    sessions = []
    for rollup in client.sessions(**filters):
        found = client.interactions(session_id=rollup.session_id, version=rollup.version, **filters)
        interactions = [each.model_dump(mode="json") for each in found]
        sessions.append(rollup.model_dump(mode="json") | {"interactions": interactions})
    return comparable(sessions, ignoring)


def comparable(sessions, ignoring):
    def trimmed(fields):
        return {name: value for name, value in fields.items() if name not in ignoring}

    return {
        (each["session_id"], each["version"]): trimmed(
            each | {"interactions": list(map(trimmed, each["interactions"]))}
        )
        for each in sessions
    }


def test_score_gives_what_import_gives_and_a_second_import_adds_nothing(steplens, client):
    files = [*EXAMPLES, *TELEMETRY]
    assert "Imported 6 logged sessions" in steplens("import", *files).stdout
    assert "already has all of it" in steplens("import", *files, "--wait").stdout
    scored = json.loads(steplens("score", "--json", *files).stdout)
    assert len(scored) >= 8
    assert comparable(scored, (*TIMES, "revision")) == stored(client, (*TIMES, "revision"))


def test_score_gives_the_array_of_the_evaluate_route(steplens, client):
    sessions = [good_session(name, started_at="2025-01-01T00:00:00Z") for name in "cab"]
    scored = steplens("score", "--json", "-", input=json.dumps(sessions)).stdout
    assert json.loads(scored) == client.request("POST", "/v1/evaluate", sessions).json()


def test_several_processes_give_what_one_gives(steplens, monkeypatch):
    def scored(*options):
        sessions = json.loads(steplens("score", "--json", *EXAMPLES, *TELEMETRY, *options).stdout)
        return list(comparable(sessions, TIMES).items())

    alone = scored("--processes", 1)
    monkeypatch.setattr(batch, "_STEPS_PER_PROCESS", 1)
    monkeypatch.setattr(batch, "_STEPS_PER_TASK", 10)
    monkeypatch.setattr(batch, "evaluate_records", None)  # only other processes can score now
    assert scored("--processes", 2) == alone
    assert "trip-1: cannot be scored" in steplens("score", *EXAMPLES, "--processes", 1, status=2).stderr


def test_the_report_needs_no_server_and_no_store():
    report = run_program(
        f"""
        import sys
        from steplens.cli.main import app
        app({["score", *map(str, EXAMPLES)]}, standalone_mode=False)
        assert not sys.modules.keys() & ("chdb", "clickhouse_connect", "fastapi")
        """
    ).stdout
    assert report.index("trip-2") < report.index("trip-1")
    assert "unknown_tool (1)" in report
    assert "6 sessions: " in report


def test_bad_rows_and_files_are_named_and_the_rest_is_kept(steplens, client, tmp_path):
    path = tmp_path / "mixed.jsonl"
    path.write_text(f"{json.dumps(good_session('a'))}\n{{oops\n{json.dumps(good_session('b'))}\n")
    for command in ("score", "import"):
        complaints = steplens(command, tmp_path / "absent.json", path, status=2).stderr
        assert "mixed.jsonl, line 2: not valid JSON" in complaints
        assert "absent.json: cannot be read" in complaints
    assert sorted(stored(client)) == [("a", "v1"), ("b", "v1")]


def test_a_session_that_the_server_refuses_costs_only_itself(steplens, tmp_path):
    sessions = [good_session("a"), good_session("huge", metadata={"text": "x" * 1_200_000}), good_session("b")]
    with Server(tmp_path, max_body_mb=1) as small:
        lines = "\n".join(map(json.dumps, sessions))
        assert "line 2: the body is over" in steplens("import", "-", "--url", small.url, input=lines, status=2).stderr
        assert sorted(stored(small.client())) == [("a", "v1"), ("b", "v1")]


@pytest.fixture
def history(client, steplens):
    """Telemetry, two versions logged in parts, a session with no times, and feedback that was changed and judged."""
    steplens("import", *TELEMETRY, *EXAMPLES)
    client.log([bad_session("paired", version="v1"), good_session("odd \x00 ' \\ id", version="v3")])
    client.log([{"session_id": "paired", "interactions": [{"type": "generation", "output": "Anything else?"}]}])
    client.log([good_session("paired", version="v2", started_at="2024-05-06T07:08:09Z")])
    client.wait_until_scored()
    for verdict in ("good", "bad", "good"):
        client.annotate("paired", version="v1", verdict=verdict, reason="Looked twice.")
    client.annotate("order-2", interaction_id="m2.0", scores={"politeness": 0.25})
    fingerprint = Interaction(type="generation", input="Hi", output="Hello").fingerprint()
    client.log(
        [
            {
                "session_id": "judged",
                "interactions": [{"type": "generation", "id": "r", "input": "Hi", "output": "Hello"}],
            }
        ]
    )
    judged = {"source": "judge", "session_id": "judged", "interaction_id": "r", "basis": fingerprint}
    judged["scores"] = {"instruction_following": {"value": 0.125, "source": "judge"}}
    client.request("POST", "/v1/import", [{"kind": "feedback", "data": judged}])
    return stored(client)


def test_an_export_imports_elsewhere_with_nothing_lost(history, steplens, server, client, project, tmp_path):
    path = tmp_path / "all.jsonl.gz"
    steplens("export", "-o", path)
    lines = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    assert comparable(lines, ("records", "steplens_export")) == history
    assert all(isinstance(record["data"], dict) for line in lines for record in line["records"])
    assert history["judged", ""]["scores"]["instruction_following"]["mean"] == 0.125

    steplens("import", path, "--project", f"{project}-copy")
    copy, apart = server.client(f"{project}-copy"), ("project", "revision")
    assert stored(copy, apart) == stored(client, apart)
    assert comparable(json.loads(steplens("score", "--json", path).stdout), apart) == stored(client, apart)
    traced = next(each.session_id for each in client.sessions() if each.span_count)
    assert len({each.request("GET", "/v1/spans", session_id=traced).text for each in (client, copy)}) == 1

    client.annotate("paired", version="v1", verdict="bad")
    changed = stored(client)
    assert "already has all of it" in steplens("import", path).stdout
    assert stored(client) == changed


def test_export_takes_the_filters_of_the_list(history, steplens, server, project):
    def exported(*filters):
        return [json.loads(line) for line in steplens("export", *filters).stdout_bytes.splitlines()]

    assert {each["session_id"] for each in exported("--fault", "unknown_tool")} == {"trip-2", "paired"}
    assert [each["version"] for each in exported("--sort", "started_at", "--limit", "1")] == ["v2"]
    assert exported("--project", "nobody") == []
    steplens("import", "-", "--project", f"{project}-v1", input=steplens("export", "--version", "v1").stdout_bytes)
    apart = ("project", "revision")
    assert stored(server.client(f"{project}-v1"), apart) == comparable([history["paired", "v1"]], apart)


def test_csv_is_safe_and_whole_and_scores_the_same(steplens, client, tmp_path):
    session = bad_session("=cmd()")
    session["interactions"][1] |= {"output": "-2+3 " + "long " * 5000, "steps": [{"name": "draft", "value": "é"}]}
    client.log([session])
    steplens("export", "-o", tmp_path / "out.csv")
    call, answer = csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text("utf-8-sig")))
    assert (call["session_id"], call["tool_calling_fault"]) == ("'=cmd()", "unknown_tool")
    assert answer["output"] == "'" + session["interactions"][1]["output"]
    assert json.loads(answer["steps"]) == [{"name": "draft", "value": "é"}]
    (again,) = json.loads(steplens("score", "--json", tmp_path / "out.csv").stdout)
    assert (again["session_id"], again["scores"]) == ("=cmd()", stored(client)["=cmd()", "v1"]["scores"])


def test_long_telemetry_goes_on_further_lines(steplens, client, monkeypatch):
    spans = [span(trace, 1, attributes=reply(f"Question {trace}") | {"session.id": "s"}) for trace in (1, 2, 3)]
    send(client, *spans)
    client.wait_until_scored()
    monkeypatch.setattr(exports, "_LINE_BYTES", 1500)
    session = ExportedSession(client.session("s"), [], split_export("spans", export(*spans)).records)
    lines = list(exports.as_jsonl([session]))
    assert len(lines) == 3
    assert json.loads(steplens("score", "--json", "-", input=b"".join(lines)).stdout)[0]["span_count"] == 3


def test_a_failed_export_leaves_the_earlier_file(steplens, tmp_path):
    path = tmp_path / "out.jsonl"
    path.write_text("earlier")
    assert "verdict" in steplens("export", "-o", path, "--verdict", "awful", status=2).stderr
    assert "cannot reach" in steplens("export", "-o", path, "--url", f"127.0.0.1:{free_port()}", status=2).stderr
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    "body",
    [
        {},
        [{"kind": "refresh", "data": {}}],
        [{"kind": "session", "data": {"session_id": "s"}}],
        [{"kind": "feedback", "data": {"source": "offline", "session_id": "s"}}],
        [{"kind": "feedback", "data": {"source": "user", "session_id": "s", "scores": {"a": {"value": 7}}}}],
        [{"kind": "spans", "data": "not base64 é"}],
        [{"kind": "spans", "data": "AAAA"}],
    ],
)
def test_the_import_route_checks_what_it_is_sent(client, body):
    assert client.http.post("/v1/import", json=body).status_code == 422
