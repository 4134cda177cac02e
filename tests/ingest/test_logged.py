import pytest

from steplens.ingest.logged import assemble_logged
from steplens.ingest.prompt_tools import tools_in_prompt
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


@pytest.mark.parametrize(
    "prompt",
    [
        "You have these tools:\n- get_location(): finds the user\n- get_forecast(city: str, days: int = 1): weather",
        "Available tools:\n1. get_location - the user\n2. get_forecast - the weather\n\nRules:\n- never_guess: ok",
        "## Tools\n\n**get_location**: finds the user\n  - returns: a city\n**get_forecast**: the weather",
        "Be brief. Available tools: get_location, get_forecast. Go on.",
        "You can use the tools get_location and get_forecast.",
        "Tools: get_location(), get_forecast(city, days)",
        "Tools: get_location() - finds the user; get_forecast(city: str) - the weather, by day",
        "Tools: get_location (finds the user), get_forecast (weather for a city)",
        "Action: the action to take, should be one of [get_location, get_forecast]",
        'Tools: [{"name": "get_location", "description": "x"}, {"type": "function", "function": '
        '{"name": "get_forecast", "parameters": {"type": "object"}}}]',
        'Tools: [{"name": "get_location"}, {"name": "get_forecast"}]',
        "Tools: [{'name': 'get_location', 'description': 'x'}, {'name': 'get_forecast', 'description': 'y'}]",
        "def get_location() -> str:\n    pass\ndef get_forecast(city: str) -> str:\n    pass",
        '<tools>\n<tool><name>get_location</name></tool>\n<tool name="get_forecast">weather</tool>\n</tools>',
    ],
)
def test_tools_listed_in_a_prompt(prompt):
    assert [tool.name for tool in tools_in_prompt(prompt)] == ["get_location", "get_forecast"]


@pytest.mark.parametrize(
    "prompt",
    [
        "# Tools\n\n## get_location\nParameters:\n- exact (boolean)\n\n## get_forecast\n\n# Rules\n- brevity: always",
        "Tool Name: get_location\nTool Description: where\n\nTool Name: get_forecast\nTool Description: weather",
    ],
)
def test_tools_with_a_section_each(prompt):
    assert [tool.name for tool in tools_in_prompt(prompt)] == ["get_location", "get_forecast"]


def test_capitalised_tools_in_a_react_prompt():
    prompt = (
        "You have access to the following tools:\n\nSearch: looks things up\nCalculator: does sums\n\n"
        "Use the following format:\n\nQuestion: the question\nAction: the action to take\nObservation: the result"
    )
    assert [tool.name for tool in tools_in_prompt(prompt)] == ["Search", "Calculator"]


def test_a_signature_gives_a_schema():
    [tool] = tools_in_prompt("Tools:\n- book(city: str, guests: list[str], nights: int = 1): books a room")
    assert tool.parameters["required"] == ["city", "guests"]
    assert tool.parameters["properties"]["nights"] == {"type": "integer"}


@pytest.mark.parametrize(
    "prompt",
    [
        "Use your tools when needed.\nNote: be polite.\nTone: friendly",
        "When you call tools:\n- Be careful with refunds\n- Never guess",
        'Reply like {"name": "Oslo", "population": 700000}',
        "Use tools sparingly: ask first, then act.",
        "Use the tools wisely.",
    ],
)
def test_prose_lists_no_tools(prompt):
    assert tools_in_prompt(prompt) == []
