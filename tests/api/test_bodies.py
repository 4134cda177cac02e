import gzip
import json
import re

import pytest

JSON = {"content-type": "application/json"}
GZIPPED = JSON | {"content-encoding": "gzip"}


@pytest.mark.parametrize(
    ("body", "headers", "cause"),
    [
        (b"[" * 5000 + b"]" * 5000, JSON, "nested more than"),
        (gzip.compress(b"{]"), GZIPPED, "not valid JSON"),
        (gzip.compress(b"{}")[:-9], GZIPPED, "cut off"),
        (b"{}", JSON | {"content-encoding": "br"}, "use gzip or deflate"),
    ],
    ids=["deep", "broken", "cut", "brotli"],
)
def test_every_json_route_names_why_it_cannot_read_a_body(client, body, headers, cause):
    answers = {
        (method, path): client.http.request(method, re.sub(r"\{\w+\}", "some", path), content=body, headers=headers)
        for path, operations in client.http.get("/openapi.json").json()["paths"].items()
        for method, operation in operations.items()
        if "application/json" in operation.get("requestBody", {}).get("content", {})
    }
    assert {("post", "/v1/keys"), ("post", "/v1/deletions")} < answers.keys()
    assert {route: each.text for route, each in answers.items() if cause not in each.text or each.is_success} == {}


def test_a_gzipped_body_is_read(client):
    body = gzip.compress(json.dumps({"session_ids": ["unknown"]}).encode())
    answer = client.http.post("/v1/deletions", content=body, headers=GZIPPED)
    assert (answer.status_code, answer.json()["sessions"]) == (202, 0)


@pytest.mark.parametrize(("method", "path"), [("POST", "/v1/rescore"), ("DELETE", "/v1/sessions?verdict=bad")])
def test_filters_in_a_body_are_refused_and_not_ignored(client, method, path):
    answer = client.http.request(method, path, json={"session_id": "one"})
    assert answer.status_code == 400 and "in the query" in answer.text
    assert client.http.request(method, path, json={}).is_success
