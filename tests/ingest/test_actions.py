import pytest

from steplens.ingest.actions import format_action, parse_action


@pytest.mark.parametrize(
    "action",
    [
        'forecast(city="Oslo")',
        "forecast({'city': 'Oslo'})",
        '```json\n{"name": "forecast", "arguments": {"city": "Oslo"}}\n```',
        '<tool_call>{"function": {"name": "forecast", "arguments": "{\\"city\\": \\"Oslo\\"}"}}</tool_call>',
        'Thought: look it up\nAction: forecast\nAction Input: {"city": "Oslo"}',
        'forecast {"city": "Oslo"}',
        'forecast(city: "Oslo")',
        'sky = await forecast({city: "Oslo"})',
        'print(default_api.forecast(city="Oslo"))',
        '{"forecast": {"city": "Oslo"}}',
        'Tool: forecast, Args: {"city": "Oslo"}',
        "Invoking: `forecast` with `{'city': 'Oslo'}`",
        "Calling forecast with city=Oslo",
        '<function=forecast>{"city": "Oslo"}</function>',
        "tool='forecast' tool_input={'city': 'Oslo'} log='x'",
    ],
)
def test_ways_of_writing_a_call(action):
    call = parse_action(action)
    assert (call.name, call.arguments) == ("forecast", {"city": "Oslo"})


@pytest.mark.parametrize(
    ("action", "name", "arguments"),
    [
        ("Search[snow]", "Search", ["snow"]),
        ("ping", "ping", {}),
        ('forecast(city="Os', "forecast", 'city="Os'),
        ("I give up", "", "I give up"),
        ('note(text: "to do: milk")', "note", {"text": "to do: milk"}),
        ("first(1)\nsecond(2)", "", "first(1)\nsecond(2)"),
    ],
)
def test_other_actions(action, name, arguments):
    call = parse_action(action)
    assert (call.name, call.arguments) == (name, arguments)


@pytest.mark.parametrize(
    "arguments",
    [{}, {"id": 2**64 + 1, "near": {"tags": ["é", None, True], "lat": -1.5}}, ["a", 2], {"from": "Oslo", "a-b": 1}],
)
def test_a_written_action_reads_back(arguments):
    assert parse_action(format_action("find", arguments)).arguments == arguments
