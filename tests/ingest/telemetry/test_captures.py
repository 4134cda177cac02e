"""What real frameworks sent, against what their scripts really did."""

from dataclasses import asdict, replace
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steplens.ingest.telemetry.assembly import assemble_spans
from steplens.ingest.telemetry.naming import named_sessions
from tests.support.captures import CAPTURES, NAMES, check_interactions, load_capture

HARDER = CAPTURES / "harder"
HARDER_NAMES = sorted(path.name for path in HARDER.glob("*"))


@cache
def assembled(name):
    capture = load_capture(name)
    spans, logs = capture.spans(), capture.logs()
    return capture, spans, logs, assemble_spans(spans, logs)


def check(capture, sessions):
    check_interactions(capture, [asdict(step) for session in sessions for step in session.interactions])
    usage = [each for session in sessions for each in session.usage]
    assert sum(each.input_tokens for each in usage) == capture.expected["input_tokens"]
    assert sum(each.output_tokens for each in usage) == capture.expected["output_tokens"]


def test_every_set_up_is_here():
    assert (len(NAMES), len(HARDER_NAMES)) == (22, 8)


@pytest.mark.parametrize("name", NAMES)
def test_a_set_up_gives_its_conversation(name):
    capture, spans, _, sessions = assembled(name)
    check(capture, sessions)
    assert sum(session.span_count for session in sessions) == len(spans)
    sessions = [session for session in sessions if session.interactions]
    steps = [step for session in sessions for step in session.interactions]
    if capture.expected["session_id"]:
        assert [session.session_id for session in sessions] == [capture.expected["session_id"]]
        assert len({step.id for step in steps}) == len(steps)
        assert [step.turn for step in steps[-5:]] == [1, 2, 2, 2, 2]
        assert steps[-4].model_call == steps[-3].model_call != steps[-2].model_call
        assert not any(step.history for step in steps)
    else:
        assert "Lisbon" in sessions[1].interactions[0].history
    offered = {tool.name for step in steps for tool in step.tools}
    assert offered == (set() if capture.lacks("available_tools") else set(capture.expected["available_tools"]))
    assert all(bool(step.full_prompt) != capture.lacks("system_prompt") for step in steps)
    codes = {diagnosis.code for session in sessions for diagnosis in session.diagnoses}
    gaps = {"no_session_id": "session_id", "no_tool_definitions": "available_tools", "content_capture_off": "input"}
    assert codes == {code for code, field in gaps.items() if capture.lacks(field)}


@pytest.mark.parametrize("name", HARDER_NAMES)
def test_a_harder_conversation(name):
    capture = load_capture(name, HARDER)
    check(capture, assemble_spans(capture.spans(), capture.logs()))


@pytest.mark.parametrize("name", NAMES)
def test_the_sessions_that_a_payload_names(name):
    capture = load_capture(name)
    assert set().union(*map(named_sessions, capture.traces())) == {capture.expected["session_id"]} - {None}


def test_a_hand_off_changes_the_agent():
    steps = assembled("openai-agents-openinference")[3][0].interactions
    assert [step.agent for step in steps[:3]] == ["triage", "triage", "forecaster"]


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=5)
@given(random=st.randoms(use_true_random=True))
def test_order_and_repeats_make_no_difference(name, random):
    _, spans, logs, sessions = assembled(name)
    spans, logs = spans + random.sample(spans, random.randint(0, len(spans))), logs * 2
    random.shuffle(spans)
    random.shuffle(logs)
    assert assemble_spans(spans, logs) == sessions


@pytest.mark.parametrize("name", [name for name in NAMES if "nocontent" not in name])
def test_a_call_keeps_its_id_as_spans_arrive(name):
    _, spans, logs, sessions = assembled(name)
    final = {step.id: step.action for session in sessions for step in session.interactions}
    for count in range(1, len(spans)):
        early = [step for session in assemble_spans(spans[:count], logs) for step in session.interactions]
        assert {step.id: step.action for step in early if step.tool_name}.items() <= final.items()


JUNK = st.recursive(
    st.sampled_from([None, True, -1, 2**70, float("inf"), "", "\0", "[", '{"a', '[{"role": []}]', '{"messages": 3}'])
    | st.sampled_from(["tool", "text", "assistant", "tool_call", "tool-result", "chat", "LLM"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["role", "type", "parts", "content", "id", "name", "kwargs", "output"]), inner
        )
    ),
    max_leaves=6,
)


@settings(max_examples=300)
@given(name=st.sampled_from(NAMES), junk=JUNK, random=st.randoms(use_true_random=True))
def test_damaged_spans_never_raise_and_are_all_counted(name, junk, random):
    _, spans, logs, _ = assembled(name)

    def damaged(value):
        if random.random() < 0.9:
            return value
        return value[: random.randint(0, len(value))] if isinstance(value, str) and random.random() < 0.5 else junk

    broken = [
        replace(
            span,
            attributes={key: damaged(value) for key, value in span.attributes.items()},
            parent_id=random.choice(spans).span_id if random.random() < 0.1 else span.parent_id,
            start_ns=0 if random.random() < 0.1 else span.start_ns,
        )
        for span in spans
    ]
    logs = [(span_id, replace(event, body=damaged(event.body))) for span_id, event in logs]
    sessions = assemble_spans(broken, logs)
    assert sum(session.span_count for session in sessions) == len(spans)
    assert repr(assemble_spans(reversed(broken), reversed(logs))) == repr(sessions)
    for step in (step for session in sessions for step in session.interactions):
        assert all(
            isinstance(text, str) for text in (step.input, step.output, step.tool_name, step.tool_response or "")
        )


def test_a_schema_on_a_tools_span_completes_the_agents_list_of_names():
    step = assembled("strands")[3][0].interactions[1]
    assert next(tool for tool in step.tools if tool.name == step.tool_name).parameters["required"] == ["city"]
