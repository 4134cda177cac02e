import json

import pytest
from typer.testing import CliRunner

from steplens.cli.main import app
from steplens.schemas.failures import FailureGroup
from steplens.schemas.results import Page
from tests.support.judging import lookup, reply, session
from tests.support.telemetry import bad_session, good_session


@pytest.fixture
def groups(client):
    """Three sessions call an unknown tool once each. In two, a lookup fails, and in one of them five times."""
    client.log(
        [
            good_session("fine"),
            bad_session("a", version="v1", started_at="2026-03-02T10:00:00Z"),
            bad_session("b", version="v2", started_at="2026-03-09T10:00:00Z"),
            bad_session("c", version="v2", started_at="2026-03-10T11:00:00Z"),
            session("stuck", *(lookup(n, "Error: down", f"Is item {n} in stock?") for n in range(5))),
            session("recovered", lookup(1, "Error: timed out", "Is 1 in stock?"), lookup(1), reply()),
        ]
    )
    client.wait_until_scored()
    return lambda **filters: list(client.pages(Page[FailureGroup], "/v1/failures", **filters))


def test_causes_are_ranked_by_sessions_and_not_by_steps(groups):
    found = [(each.tool, each.sessions, each.bad_sessions, each.steps) for each in groups(fault="tool_error")]
    assert found == [("get_climate", 3, 3, 3), ("check_stock", 2, 1, 6)]


def test_a_group_has_its_trend_origin_and_newest_examples(groups):
    [group] = groups(fault="unknown_tool", trend_by="week")
    assert {f"{start:%m-%d %H}": count for start, count in group.trend.items()} == {"03-02 00": 1, "03-09 00": 2}
    assert (group.versions, group.first_version, group.properties) == ({"v1": 1, "v2": 2}, "v1", ["tool_calling"])
    assert [(each.session_id, each.position) for each in group.examples] == [("c", 0), ("b", 0), ("a", 0)]
    assert "get_climate" in group.examples[0].reason

    [narrowed] = groups(fault="unknown_tool", version="v2", since="2026-03-10")
    assert (narrowed.sessions, narrowed.first_version, narrowed.first_seen.day) == (1, "v1", 2)


def test_only_the_faults_of_bad_steps_count(groups, client):
    client.annotate("a", interaction_id=client.session("a").first_failure, verdict="good")
    client.wait_until_scored()
    assert [groups(fault="unknown_tool", source=source)[0].sessions for source in (None, "offline")] == [2, 3]


def test_pages_cover_each_cause_once(groups, client):
    first = client.get(Page[FailureGroup], "/v1/failures", limit=1)
    assert [*first.items, *groups(cursor=first.next_cursor)] == groups()


@pytest.mark.usefixtures("groups")
def test_the_command_prints_a_table_or_json(server, project):
    command = ["failures", "--url", server.url, "--project", project, "--fault", "unknown_tool"]
    row = CliRunner().invoke(app, command).output.splitlines()[-1]
    assert row.split() == ["unknown_tool", "get_climate", "3", "3", "v1", "2026-03-10", "c,", "step", "1"]
    assert [each["sessions"] for each in json.loads(CliRunner().invoke(app, [*command, "--json"]).output)] == [3]
