import pytest

from steplens.ingest.prompt_tools import tools_in_prompt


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
