import gzip

import pytest

from tests.support.telemetry import PROTOBUF, good_session

PAST_THE_LIMIT = 64 * 2**20 + 1


def test_an_unknown_host_is_refused(server):
    assert server.http.get("/v1/sessions", headers={"host": "rebound.example"}).status_code == 403
    assert server.http.get("/v1/sessions", headers={"host": "localhost.example:80"}).status_code == 403
    assert server.http.get("/v1/sessions", headers={"host": f"localhost:{server.port}"}).status_code == 200
    assert server.http.get("/healthz", headers={"host": f"10.1.2.3:{server.port}"}).status_code == 200


@pytest.mark.parametrize(
    "headers", [{"origin": "https://other.example"}, {"origin": "null"}, {"sec-fetch-site": "same-site"}]
)
def test_a_write_from_another_site_is_refused(client, headers):
    assert client.http.post("/v1/sessions", json=good_session("s"), headers=headers).status_code == 403


def test_a_write_from_its_own_pages_is_accepted(server, client):
    assert client.http.post("/v1/sessions", json=good_session("s"), headers={"origin": server.url}).status_code == 200


@pytest.mark.parametrize("path", ["/v1/sessions", "/v1/traces"])
def test_a_body_past_the_limit_is_refused(client, path):
    chunks = (bytes(2**20) for _ in range(65))
    assert client.http.post(path, content=chunks, headers=PROTOBUF).status_code == 413
    bomb = gzip.compress(bytes(PAST_THE_LIMIT), compresslevel=1)
    refusal = client.http.post(path, content=bomb, headers=PROTOBUF | {"content-encoding": "gzip"})
    assert (refusal.status_code, b"64 MB" in refusal.content) == (413, True)
