"""Whatever is sent, the answer is never a 5xx, and scoring goes on."""

import os
from contextlib import suppress

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable
from schemathesis.checks import not_a_server_error

from steplens.ingest.intake import check_session, session_record
from steplens.ingest.otlp.split import split_export
from steplens.pipeline.derive import Job, derive
from steplens.schemas.errors import InvalidInput
from tests.support.captures import NAMES, load_capture
from tests.support.server import Server
from tests.support.telemetry import good_session

EXAMPLES = int(os.environ.get("STEPLENS_TEST_EXAMPLES", "8"))
REQUESTS = [request for name in NAMES for request in load_capture(name).requests]
KEYS = st.sampled_from(
    [
        "type",
        "name",
        "content",
        "function",
        "arguments",
        "id",
        "text",
        "input",
        "parameters",
        "properties",
        "role",
        "$ref",
    ]
)
SYNTAX = st.lists(st.sampled_from([*"(){}[]:,=\"'\\\n -*", "Tools:", "Action:", "name", "f", "1e999", "\ud83e", "é"]))
TEXT = st.text() | SYNTAX.map(lambda parts: "".join(parts).encode(errors="backslashreplace").decode())
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


def fuzz(operation):
    @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
    @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]))
    def never_fails(case):
        case.call_and_validate(checks=[not_a_server_error])

    with suppress(Unsatisfiable):
        never_fails()


@pytest.mark.timeout(100 * EXAMPLES)
def test_the_api_never_fails(tmp_path, subtests):
    with Server(tmp_path) as server, server.client() as client:
        api = schemathesis.openapi.from_url(f"{server.url}/openapi.json")
        # A new key would lock the other requests out, and a run would call the address generated for its agent.
        operations = [each.ok() for each in api.exclude(method="POST", path_regex=r"/keys$|/run$").get_all_operations()]
        for operation in operations:
            with subtests.test(operation.label):
                fuzz(operation)
        assert len(operations) > 50
        client.log([good_session("after")])
        client.wait_until_scored()
        assert client.session("after").interaction_count == 2
    assert "Traceback" not in server.log.read_text()


def derives_cleanly(records):
    for revision, record in enumerate(records, 1):
        record.revision = revision
    rows = derive(Job([records], {}, 1))
    return b"scoring_failed" not in rows.sessions and b"The evaluator failed" not in rows.interactions


@settings(max_examples=30 * EXAMPLES)
@given(
    st.sampled_from(REQUESTS), st.lists(st.tuples(st.floats(0, 1, exclude_max=True), st.integers(0, 255)), max_size=4)
)
def test_corrupted_telemetry_is_refused_or_scored(request, corruptions):
    body = bytearray(request.body)
    for place, byte in corruptions:
        body[int(place * len(body))] = byte
    signal = "spans" if request.signal == "traces" else "logs"
    try:
        records = split_export(signal, bytes(body), is_json=request.content_type == "application/json").records
    except InvalidInput:
        return
    assert not records or derives_cleanly(records)


@settings(max_examples=20 * EXAMPLES)
@given(VALUES, VALUES, VALUES, TEXT, TEXT)
def test_any_logged_values_are_refused_or_scored(arguments, content, schema, action, prompt):
    call = {"id": "1", "function": {"name": "f", "arguments": arguments}}
    messages = [
        {"role": "user", "content": content},
        {"role": "assistant", "content": prompt, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": content},
        {"role": "assistant", "content": content},
    ]
    interaction = {
        "type": "tool_use",
        "input": action,
        "action": action,
        "full_prompt": prompt,
        "tool_response": content,
    }
    for form in (
        {"messages": messages, "tools": [{"name": "f", "parameters": schema}]},
        {"interactions": [interaction]},
    ):
        try:
            record = session_record(check_session({"session_id": "s", **form}))
        except InvalidInput:
            continue
        assert derives_cleanly([record])
