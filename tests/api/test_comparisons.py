"""From an agent's answers to the gate's decision."""

import pytest
from typer.testing import CliRunner

from steplens.cli.main import app
from steplens.schemas.comparison import Comparison
from steplens.schemas.errors import NotFound
from tests.support.agent import finished, make_set, start
from tests.support.model import Model


def test_two_runs_are_compared(server, client, project):
    def run():
        return finished(client, start(client, path))["id"]

    with Model() as model:
        cases = [{"inputs": f"word {n}", "expected_output": f"word {n}"} for n in range(20)]
        path = make_set(client, {"model": "any", "base_url": model.url, "system_prompt": "Repeat."}, cases)
        model.respond = lambda request: request.content
        baseline, same = run(), run()
        model.respond = lambda _: "No."
        broken = run()

    assert client.get(Comparison, "/v1/comparisons/runs", baseline=baseline, candidate=same).decision == "pass"
    comparison = client.get(Comparison, "/v1/comparisons/runs", baseline=baseline, candidate=broken)
    assert (comparison.decision, comparison.worse_count, comparison.worse[0].candidate.output) == ("fail", 20, "No.")
    junit = client.request("GET", "/v1/comparisons/runs", baseline=baseline, candidate=broken, format="junit")
    assert "<failure" in junit.text
    command = ["compare", baseline, broken, "--url", server.url, "--project", project]
    assert CliRunner().invoke(app, command).exit_code == 1
    with server.client("another-project") as other, pytest.raises(NotFound):
        other.get(Comparison, "/v1/comparisons/runs", baseline=baseline, candidate=same)
