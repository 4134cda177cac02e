"""What holds for both tool evaluators, on any input."""

import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from steplens.evaluators import tool_calling, tool_completeness
from steplens.ingest.telemetry.assembly import assemble_spans
from steplens.schemas.jsontext import as_text
from steplens.schemas.session import Tool
from tests.evaluators.ordinary_calls import call, session
from tests.support.captures import NAMES, load_capture
from tests.support.programs import run_program

EVALUATORS = (tool_calling, tool_completeness)
PHRASES = [
    "",
    "a",
    "from Oslo to Rome",
    "0000-01-01",
    "4%",
    "5 km",
    "May 99",
    "a@b.co",
    "the",
    "١٢",
    "²",
    "1e999",
    "[]",
]
texts = st.lists(st.sampled_from(PHRASES) | st.text(max_size=8), max_size=4).map(" ".join)
names = st.sampled_from(["city", "query", "id", "amount", "from", "to", "date", "name", "", "#1"])
keywords = st.sampled_from(
    ["type", "enum", "const", "default", "items", "anyOf", "allOf", "required", "properties", "$ref", "minimum",
     "pattern", "format", "description", "additionalProperties", "prefixItems", "nullable"]
)  # fmt: skip
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts | st.sampled_from(["array", "#", 10**400]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names | keywords, inner, max_size=3),
    max_leaves=8,
)
schemas = st.dictionaries(keywords, values, max_size=3)
parameters = st.none() | schemas | st.dictionaries(names, schemas, max_size=4).map(lambda each: {"properties": each})
tool_names = st.sampled_from(["search", "send_money", "get_forecast", "_", ""])
calls = st.builds(
    call,
    texts,
    tool_names,
    st.dictionaries(names, values, max_size=3) | values,
    st.none() | values.map(as_text),
    st.lists(st.builds(Tool, tool_names, texts, parameters), max_size=3),
    model_call=st.integers(0, 1),
)


@settings(max_examples=200, suppress_health_check=list(HealthCheck))
@given(st.lists(calls, min_size=1, max_size=3))
def test_any_call_gets_a_well_formed_score(steps):
    for evaluator in EVALUATORS:
        scores = list(evaluator.score(session(*steps)))
        assert len(scores) == len(steps)
        for score in scores:
            assert score.reason
            assert score.value is None or 0 <= score.value <= 1
            assert (score.fault is not None) == (score.value is not None and score.value < 0.5)


def test_scores_depend_on_neither_the_hash_seed_nor_what_was_scored_before():
    program = """
import os
from steplens.evaluators import tool_calling, tool_completeness
from tests.evaluators.ordinary_calls import CALLS, call, session
steps = list(enumerate(call(a[0], b[1], b[3], b[4]) for a in CALLS for b in CALLS))[:: int(os.environ["ORDER"])]
print(sorted((n, *tool_calling.score(session(s)), *tool_completeness.score(session(s))) for n, s in steps))
"""
    first, second = (
        run_program(program, ORDER=order, PYTHONHASHSEED=seed, PYTHONPATH=str(Path(__file__).parents[2])).stdout
        for seed, order in (("1", "1"), ("2", "-1"))
    )
    assert first == second


@pytest.mark.parametrize("evaluator", EVALUATORS)
@pytest.mark.parametrize("model_call", [0, 1], ids=["one after another", "in one reply"])
def test_work_grows_linearly_with_the_session(evaluator, model_call):
    def work(length):
        steps = [
            call("Where are my orders?", "track_order", {"order_id": f"A{n}"}, f"next: A{n + 1}", model_call=model_call)
            for n in range(length, 2 * length)
        ]
        events = []
        sys.setprofile(lambda *_: events.append(None))
        try:
            list(evaluator.score(session(*steps)))
        finally:
            sys.setprofile(None)
        return len(events)

    work(10)
    assert work(1000) < 12 * work(100)


@pytest.mark.parametrize("name", [name for name in NAMES if "nocontent" not in name])
def test_only_the_failed_lookup_is_marked_down_in_real_captures(name):
    capture = load_capture(name)
    for assembled in assemble_spans(capture.spans(), capture.logs()):
        steps = [step for step in assembled.interactions if step.type == "tool_use"]
        for step, calling, completeness in zip(steps, *(each.score(assembled) for each in EVALUATORS), strict=True):
            assert calling.value > 0.8, (step.action, calling)
            if step.error:
                assert completeness.fault == "tool_error"
            elif not step.tool_name.startswith("transfer_to"):
                assert completeness.value > 0.8, (step.tool_response, completeness)
