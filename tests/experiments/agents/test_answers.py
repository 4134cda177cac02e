import pytest

from steplens.experiments.agents.answers import read_answer
from steplens.ingest.logged import assemble_logged
from steplens.schemas.agents import AgentSpec
from steplens.schemas.evaluations import Answer, ToolCall

AGENT = AgentSpec(name="agent", url="http://agent.invalid")
CALL = {"id": "1", "type": "function", "function": {"name": "look", "arguments": '{"city": "Oslo"}'}}
CHAT = [
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": '{"sky": "snow"}'},
    {"role": "assistant", "content": "Snow."},
]
QUESTION = {"role": "user", "content": "Weather?"}


@pytest.mark.parametrize(
    "returned",
    [
        {"output": "Snow.", "tool_calls": [{"tool_name": "look", "args": {"city": "Oslo"}, "result": {"sky": "snow"}}]},
        {"output": "Snow.", "tool_calls": [CALL | {"result": {"sky": "snow"}}], "latency": 3},
        {"messages": CHAT},
        {"messages": [QUESTION, *CHAT]},
        CHAT,
    ],
)
def test_every_form_gives_the_same_answer_and_session(returned):
    answer, session = read_answer(AGENT, {"message": "Weather?"}, returned)
    call = ToolCall(tool_name="look", args={"city": "Oslo"}, result={"sky": "snow"})
    assert answer == Answer(output="Snow.", tool_calls=[call])
    steps = assemble_logged([session]).interactions
    assert [(s.input, s.action, s.output) for s in steps] == [
        ("Weather?", 'look(city="Oslo")', ""),
        ("Weather?", "", "Snow."),
    ]


@pytest.mark.parametrize("returned", ["Snow.", 0, False, {"sky": "snow"}, [{"sky": "snow"}], {"messages": 3}])
def test_any_other_value_is_the_output(returned):
    assert read_answer(AGENT, "Weather?", returned)[0] == Answer(output=returned)


def test_earlier_turns_are_no_part_of_the_answer():
    messages = [QUESTION, *CHAT, {"role": "user", "content": "Thanks"}, {"role": "assistant", "content": "Welcome."}]
    assert read_answer(AGENT, {"messages": messages[:-1]}, {"messages": messages})[0] == Answer(output="Welcome.")
