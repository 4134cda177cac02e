"""From an agent's answers to the gate's decision."""

import time

import pytest
from typer.testing import CliRunner

from steplens.cli.main import app
from steplens.schemas.comparison import Comparison
from steplens.schemas.errors import NotFound
from tests.support.model import Model


def test_two_runs_are_compared(server, client, project):
    def run():
        run_id = client.request("POST", f"/v1/evaluation_sets/{set_id}/run").json()["id"]
        while client.request("GET", f"/v1/evaluation_results/{run_id}").json()["run_status"] == "RUNNING":
            time.sleep(0.05)
        return run_id

    with Model() as model:
        agent = {"name": "echo", "model": "any", "base_url": model.url, "system_prompt": "Repeat."}
        agent_id = client.request("POST", "/v1/agent_configs", agent).json()["id"]
        set_id = client.request("POST", "/v1/evaluation_sets", {"name": "s", "agent_config_id": agent_id}).json()["id"]
        cases = [{"inputs": f"word {n}", "expected_output": f"word {n}"} for n in range(20)]
        client.request("POST", f"/v1/evaluation_sets/{set_id}/cases", cases)
        model.respond = lambda request: request.content
        baseline, same = run(), run()
        model.respond = lambda _: "No."
        broken = run()

    assert client.get(Comparison, "/v1/comparisons/runs", baseline=baseline, candidate=same).decision == "pass"
    comparison = client.get(Comparison, "/v1/comparisons/runs", baseline=baseline, candidate=broken)
    assert (comparison.decision, comparison.worse_count, comparison.worse[0].candidate.output) == ("fail", 20, "No.")
    junit = client.request("GET", "/v1/comparisons/runs", baseline=baseline, candidate=broken, format="junit")
    assert "<failure" in junit.text
    assert (
        CliRunner().invoke(app, ["compare", baseline, broken, "--url", server.url, "--project", project]).exit_code == 1
    )
    with server.client("another-project") as other, pytest.raises(NotFound):
        other.get(Comparison, "/v1/comparisons/runs", baseline=baseline, candidate=same)
