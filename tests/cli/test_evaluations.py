import json
import runpy
import shutil
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import pytest
import uvicorn

from tests.cli.commands import run_command
from tests.support.agent import Agent, Reply, echo_cases, finished, make_set, start
from tests.support.waiting import until

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `steplens eval` in an empty folder. Both examples name their module `agent`, so it is forgotten after."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield partial(run_command, "eval")
    sys.modules.pop("agent", None)


def test_the_weather_example_goes_from_a_first_run_to_a_failed_gate(run):
    file = Path(shutil.copytree(EXAMPLES / "weather_agent", "weather")) / "set.yaml"
    first = run(file, "--junit", "out/junit.xml", "--report", "out/report.json", status=3)
    assert "no baseline yet" in first.stdout
    assert ElementTree.parse("out/junit.xml").find(".//error") is not None
    assert json.loads(Path("out/report.json").read_text())["scores"]["trajectory"] == 1

    run(file, "--save-baseline")
    run(file)
    failed = run(file, "--agent", "agent:careless", "--junit", "junit.xml", "--markdown", "gate.md", "--json", status=1)
    assert json.loads(failed.stdout)["worse_count"] == 21
    assert ElementTree.parse("junit.xml").find(".//failure") is not None and "tomorrow" in Path("gate.md").read_text()

    file.write_text(file.read_text().replace("Score 1", "Score one"))
    assert "rubric changed" in run(file, status=3).stdout


def test_the_weather_example_answers_over_http(client):
    config = uvicorn.Config(runpy.run_path(str(EXAMPLES / "weather_agent/agent.py"))["app"], port=0, log_config=None)
    served = uvicorn.Server(config)
    threading.Thread(target=served.run, daemon=True).start()
    until(lambda: served.started)
    path = make_set(client, f"http://localhost:{served.servers[0].sockets[0].getsockname()[1]}/", trajectory="strict")
    client.http.post(f"{path}/cases/upload", content=(EXAMPLES / "weather_agent/cases.jsonl").read_bytes())
    report = finished(client, start(client, path))
    served.should_exit = True
    assert (report["done"], set(report["scores"].values()), len(report["properties"])) == (43, {1}, 4)


def test_the_sql_example_is_scored_by_its_tables(run, monkeypatch):
    file = Path(shutil.copytree(EXAMPLES / "sql_agent", "sql")) / "set.yaml"
    assert "STEPLENS_DATA_SOURCES" in run(file, "--save-baseline", status=3).stdout
    subprocess.run([sys.executable, "sql/agent.py", "shop.db"], check=True)
    monkeypatch.setenv("STEPLENS_DATA_SOURCES", '{"shop": "sqlite:///shop.db"}')
    run(file, "--save-baseline")
    failed = run(file, "--agent", "agent:careless", "--json", status=1)
    score = json.loads(failed.stdout)["scores"][0]
    assert (score["name"], score["baseline"], score["candidate"]) == ("sql_tool", 1, 0.75)


def test_with_a_server_the_baseline_is_a_version_or_a_run(run, server, client, project):
    with Agent() as agent:
        Path("set.json").write_text(json.dumps({"agent": agent.url, "cases": echo_cases(30)}))
        on_server = ("set.json", "--url", server.url, "--project", project)
        run(*on_server, "--baseline", "main", "--version", "main", status=3)
        [first] = client.request("GET", "/v1/evaluation_results").json()["data"]
        run(*on_server, "--baseline", first["id"])
        agent.respond = lambda call: "wrong"
        run(*on_server, "--baseline", "main", "--version", "branch", status=1)


def test_an_agent_that_is_down_neither_passes_nor_becomes_the_baseline(run):
    with Agent() as agent:
        Path("set.json").write_text(json.dumps({"agent": agent.url, "cases": echo_cases(30)}))
        run("set.json", "--save-baseline")
        saved = Path("set.baseline.json").read_text()
        agent.respond = lambda call: Reply("down", 503)
        run("set.json", status=1)
        run("set.json", "--save-baseline", status=3)
    assert Path("set.baseline.json").read_text() == saved


def test_yaml_keeps_text_as_text_and_takes_secrets_from_the_environment(run, monkeypatch):
    with Agent(lambda call: call.inputs) as agent:
        monkeypatch.setenv("TOKEN", "from-the-environment")
        Path("set.yaml").write_text(
            f"agent:\n  url: ${{UNSET_URL:-{agent.url}}}\n  api_key: ${{TOKEN}}\n"
            "cases:\n  - inputs: [no, 12:30, 007, 2027-01-02, 1.5, 2, true, null, '${TOKEN}']\n"
        )
        run("set.yaml", "--report", "report.json", status=3)
    assert agent.calls[0].inputs == ["no", "12:30", "007", "2027-01-02", 1.5, 2, True, None, "${TOKEN}"]
    assert agent.calls[0].headers["authorization"] == "Bearer from-the-environment"
    assert "from-the-environment" not in Path("report.json").read_text()


CASES = "\ncases: [{inputs: a}]"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("agent: json:dumps", (), "must be a mapping with `agent` and `cases`"),
        ("agent: [\n\tapi_key: hunter2", (), "line 2 is not valid YAML"),
        ("agent: json:dumps\nrubrik: a" + CASES, (), "rubrik: unknown field"),
        ("agent: json:nothing" + CASES, (), "cannot load the agent json:nothing"),
        ("agent: ${UNSET_URL}" + CASES, (), "UNSET_URL is not set"),
        ("agent: json:dumps\ncases: gone.csv", (), "cannot read gone.csv"),
        ("agent: json:dumps\ngate: {margin: 2}" + CASES, (), "gate: margin"),
        ("agent: json:dumps" + CASES, ("--baseline", "gone.json"), "cannot read gone.json"),
        ("agent: json:dumps" + CASES, ("--baseline", "main"), "give --url"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(run, content, options, message):
    Path("set.yaml").write_text(content)
    complaint = run("set.yaml", *options, status=2).stderr
    assert message in complaint and "hunter2" not in complaint
