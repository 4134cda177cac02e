import pytest

from steplens.ingest.chat import split_chat
from steplens.ingest.messages import read_message

USER = {"role": "user", "content": "Weather?"}
ANSWER = {"role": "assistant", "content": "Snow."}


def call(call_id, name="forecast", arguments='{"city": "Oslo"}'):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def split(*messages):
    return split_chat(map(read_message, messages), ())


SHAPES = {
    "chat": [
        {"role": "assistant", "content": "Looking.", "tool_calls": [call("c")]},
        {"role": "tool", "tool_call_id": "c", "content": [{"type": "text", "text": "-3"}]},
    ],
    "functions": [
        {"role": "assistant", "content": "Looking.", "function_call": call("")["function"]},
        {"role": "function", "name": "forecast", "content": "-3"},
    ],
    "responses": [
        {"type": "reasoning", "summary": []},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Looking."}]},
        {"type": "function_call", "id": "fc", "call_id": "c", "name": "forecast", "arguments": '{"city": "Oslo"}'},
        {"type": "function_call_output", "call_id": "c", "output": "-3"},
        {"type": "reasoning", "summary": []},
    ],
    "anthropic": [
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hm."},
                {"type": "text", "text": "Looking."},
                {"type": "tool_use", "id": "c", "name": "forecast", "input": {"city": "Oslo"}},
            ],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "-3"}]},
    ],
    "gemini": [
        {
            "role": "model",
            "parts": [{"text": "Looking."}, {"functionCall": {"name": "forecast", "args": {"city": "Oslo"}}}],
        },
        {"role": "user", "parts": [{"functionResponse": {"name": "forecast", "response": -3}}]},
    ],
    "langchain": [
        {
            "type": "ai",
            "content": "Looking.",
            "tool_calls": [{"id": "c", "name": "forecast", "args": {"city": "Oslo"}}],
        },
        {"type": "tool", "data": {"type": "tool", "content": "-3", "tool_call_id": "c"}},
    ],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_providers_transcript_gives_the_same_interactions(shape):
    steps, closing = split({"role": "system", "content": "Be brief."}, USER, *SHAPES[shape], ANSWER, USER)
    assert [(step.output, step.action, step.tool_response, step.model_call) for step in steps] == [
        ("Looking.", 'forecast(city="Oslo")', "-3", 1),
        ("Snow.", "", None, 2),
    ]
    assert {(step.input, step.full_prompt, step.turn) for step in steps} == {("Weather?", "Be brief.", 1)}
    assert closing == "Weather?"


def test_results_find_their_calls_by_id_and_then_by_name():
    steps, _ = split(
        USER,
        {"role": "assistant", "tool_calls": [call("a"), call("b"), call("never")]},
        {"role": "tool", "tool_call_id": "b", "content": "Error: down"},
        {"role": "tool", "tool_call_id": "a", "content": ""},
        {"role": "tool", "tool_call_id": "a", "content": "sent twice"},
        {"role": "assistant", "tool_calls": [call("", "one"), call("", "two")]},
        {"role": "tool", "name": "two", "content": "2"},
        {"role": "tool", "content": "1"},
    )
    assert [step.tool_response for step in steps] == ["", "Error: down", None, "1", "2"]
    assert [step.error for step in steps] == [False, True, False, False, False]


def test_a_tool_that_the_provider_runs_is_followed_by_its_answer():
    content = [
        {"type": "text", "text": "Looking."},
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "Oslo"}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": "-3"},
        {"type": "text", "text": "Snow."},
    ]
    steps, _ = split(USER, {"role": "assistant", "content": content})
    assert [(step.output, step.tool_name, step.tool_response) for step in steps] == [
        ("Looking.", "web_search", "-3"),
        ("Snow.", "", None),
    ]


def test_arguments_that_do_not_parse_stay_as_text_and_images_are_named():
    picture = {"role": "user", "content": [{"type": "text", "text": "This?"}, {"type": "image_url", "image_url": {}}]}
    (step,), _ = split(picture, {"role": "assistant", "tool_calls": [call("c", arguments='{"city": ')]})
    assert (step.input, step.arguments) == ("This?\n[image_url]", '{"city": ')
