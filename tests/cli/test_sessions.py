import json

from tests.support.server import free_port
from tests.support.telemetry import bad_session, good_session, reply, send, span


def test_sessions_and_show(client, steplens):
    session = bad_session("broken")
    session["interactions"][1]["output"] = "[bold]snow[/bold] \x1b[2J"
    client.log([good_session("fine"), session])
    client.wait_until_scored()

    assert "unknown_tool" in steplens("sessions").stdout
    bad = json.loads(steplens("sessions", "--verdict", "bad", "--json").stdout)
    assert [each["session_id"] for each in bad] == ["broken"]
    timeline = steplens("show", "broken").stdout
    assert 'get_climate(city="Oslo")' in timeline
    assert "first failure" in timeline
    assert ("[bold]snow[/bold]" in timeline, "\x1b[2J" in timeline) == (True, False)
    assert len(json.loads(steplens("show", "broken", "--json").stdout)["interactions"]) == 2


def test_doctor_sums_up_a_project(client, steplens):
    send(client, span(1, 1, attributes=reply()), span(2, 1, attributes=reply() | {"session.id": "s"}))
    client.wait_until_scored()
    assert "no_session_id: 1 of 2 sessions" in steplens("doctor").stdout


def test_failures_are_one_line(steplens):
    assert steplens("show", "nothing", status=2).stderr == "error: there is no session 'nothing'\n"
    assert "steplens serve" in steplens("sessions", "--url", f"127.0.0.1:{free_port()}", status=2).stderr


def test_the_demo_shows_both_versions_faults(server, steplens):
    assert "curl" in steplens("demo").stdout
    steplens("demo")
    with server.client("demo") as demo:
        v1, v2 = demo.stats(group_by="version")
        assert (v1.sessions, v2.sessions) == (160, 160)
        assert v1.verdicts["good"] > v1.verdicts["bad"] > v2.verdicts["bad"] > 0
        assert {each.version for each in demo.sessions(fault="unknown_tool")} == {"v1"}
