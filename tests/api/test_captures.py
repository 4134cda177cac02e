"""Real frameworks' telemetry, through the server."""

from itertools import count
from random import Random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import workload
from tests.support.captures import NAMES, check_interactions, load_capture
from tests.support.telemetry import send

_projects = count()


def replay(client, requests):
    for request in requests:
        headers = {"content-type": request.content_type}
        client.http.post(f"/v1/{request.signal}", content=request.body, headers=headers).raise_for_status()


def read_back(client):
    """Everything that users see, but for what depends on the project and the time of arrival."""
    client.wait_until_scored()
    rollups = list(client.sessions(sort="started_at"))
    return (
        [rollup.model_dump(exclude={"project", "revision"}) for rollup in rollups],
        [
            each.model_dump(exclude={"project"})
            for r in rollups
            for each in client.interactions(session_id=r.session_id)
        ],
    )


@pytest.mark.parametrize("name", NAMES)
def test_a_capture_gives_its_expected_session_in_any_order(server, client, project, name):
    capture = load_capture(name)
    replay(client, capture.requests)
    rollups, interactions = read_back(client)

    check_interactions(capture, interactions)
    for tokens in ("input_tokens", "output_tokens"):
        assert sum(rollup[tokens] for rollup in rollups) == capture.expected[tokens]
    if capture.expected["session_id"]:
        assert {each["session_id"] for each in interactions} == {capture.expected["session_id"]}

    with server.client(f"{project}-shuffled") as shuffled:
        replay(shuffled, Random(name).sample(capture.requests * 2, 2 * len(capture.requests)))
        assert read_back(shuffled) == (rollups, interactions)


@pytest.fixture(scope="module")
def in_order(server):
    [body] = workload.build(sessions=3, seed=5).bodies
    spans = list(ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans)
    for span in spans:
        if span.parent_span_id:
            # Only roots name the session, so a trace changes session when its root comes late.
            span.attributes.remove(next(pair for pair in span.attributes if pair.key == "session.id"))
    with server.client("in-order") as client:
        send(client, *spans)
        return spans, read_back(client)


@settings(max_examples=8, suppress_health_check=list(HealthCheck))
@given(st.randoms(use_true_random=True))
def test_shuffled_repeated_and_rebatched_spans_give_identical_results(server, in_order, random):
    spans, expected = in_order
    spans = spans + random.choices(spans, k=10)
    random.shuffle(spans)
    with server.client(f"shuffled-{next(_projects)}") as client:
        while spans:
            size = random.randint(1, 20)
            send(client, *spans[:size])
            spans = spans[size:]
            if random.random() < 0.5:
                client.wait_until_scored()
        assert read_back(client) == expected
        assert len(list(client.interactions())) == len(expected[1]) > 0
