import pytest

from steplens.ingest.logged import assemble_logged
from steplens.schemas.logged import LoggedSession


def assembled(*parts, field="interactions"):
    return assemble_logged([LoggedSession(session_id="s", **{field: part}) for part in parts])


@pytest.mark.parametrize(
    ("requests", "expected"),
    [
        (["ab", "ab"], "ab"),
        (["ab", "abc"], "abc"),
        (["ab", "c", "ab", "c"], "abc"),
        (["abc", "bcd"], "abcd"),
        (["abc", "a"], "abc"),
        (["aaa", "aaa"], "aaa"),
        (["ab", "ca"], "abca"),
    ],
)
def test_requests_that_repeat_or_continue_a_session(requests, expected):
    as_interactions = [[{"type": "generation", "output": text} for text in request] for request in requests]
    as_messages = [[{"role": "assistant", "content": text} for text in request] for request in requests]
    for session in (assembled(*as_interactions), assembled(*as_messages, field="messages")):
        assert "".join(each.output for each in session.interactions) == expected


def test_an_id_updates_only_the_fields_that_are_given():
    call = {"type": "tool_use", "id": "1", "action": "ping()"}
    [merged] = assembled([call], [{"type": "tool_use", "id": "1", "tool_response": "pong"}], [call]).interactions
    assert (merged.tool_name, merged.tool_response) == ("ping", "pong")


def test_times_decide_the_order():
    late, early = ({"type": "generation", "output": day, "started_at": f"2026-01-0{day}"} for day in "21")
    assert [each.output for each in assembled([late], [early]).interactions] == ["1", "2"]


def test_placeholders_mean_absent():
    logged = {
        "type": "Tool Use",
        "output": "No additional planning was provided",
        "action": "No action was taken.",
        "tool_response": "No information was returned",
    }
    [call] = assembled([logged]).interactions
    assert (call.output, call.action, call.tool_response) == ("", "", None)
