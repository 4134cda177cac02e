"""Input past each stated limit, sent to a server that has far less memory than the input would take."""

import gzip
import re
import resource
import sys
import zlib
from pathlib import Path

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from tests.support.server import Server
from tests.support.telemetry import PROTOBUF

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps the memory of a running process")

MB = 2**20
SPARE_BYTES = 400 * MB
JSON = {"content-type": "application/json"}
PATHS = ["/v1/sessions", "/v1/evaluate", "/v1/traces", "/v1/logs"]


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("capped")) as server:
        used = int(re.search(r"VmData:\s+(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) * 1024
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (used + SPARE_BYTES,) * 2)
        yield server
        session = {"session_id": "after", "interactions": [{"type": "generation", "output": "Hello"}]}
        assert server.http.post("/v1/sessions", json=session).is_success


@pytest.fixture(scope="module")
def bombs():
    """A gigabyte each, as many gzip members and as one deflate stream."""
    deflater = zlib.compressobj()
    first, further = (deflater.compress(b" " * MB) + deflater.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return {"gzip": gzip.compress(b" " * MB) * 1024, "deflate": first + further * 1023}


def test_a_body_of_no_stated_length_is_refused(capped):
    response = capped.http.post("/v1/traces", headers=PROTOBUF, content=(b" " * MB for _ in range(600)))
    assert response.status_code == 413 and "STEPLENS_MAX_BODY_MB" in response.text


@pytest.mark.parametrize("encoding", ["gzip", "deflate"])
@pytest.mark.parametrize("path", PATHS)
def test_a_body_that_grows_past_the_limit_is_refused(capped, bombs, path, encoding):
    response = capped.http.post(path, headers=JSON | {"content-encoding": encoding}, content=bombs[encoding])
    assert response.status_code == 413 and "decompressed" in response.text


@pytest.mark.parametrize("path", PATHS)
def test_json_that_is_nested_too_deep_is_refused(capped, path):
    response = capped.http.post(path, headers=JSON, content=b"[" * 30 * MB)
    assert response.status_code == 400 and "200 levels" in response.text


def test_protobuf_that_is_nested_too_deep_is_refused(capped):
    export = ExportTraceServiceRequest()
    span = export.resource_spans.add().scope_spans.add().spans.add(trace_id=b"t" * 16, span_id=b"s" * 8)
    value = span.attributes.add(key="deep").value
    for _ in range(60):
        value = value.array_value.values.add()
    value.string_value = "bottom"
    response = capped.http.post("/v1/traces", headers=PROTOBUF, content=export.SerializeToString())
    assert ExportTraceServiceResponse.FromString(response.content).partial_success.rejected_spans == 1


@pytest.mark.parametrize("compression", [grpc.Compression.NoCompression, grpc.Compression.Gzip])
def test_a_large_message_is_refused_over_grpc(capped, compression):
    with grpc.insecure_channel(f"127.0.0.1:{capped.port - 1}", [("grpc.enable_http_proxy", 0)]) as channel:
        export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        with pytest.raises(grpc.RpcError) as refusal:
            export(b" " * (450 if compression else 65) * MB, compression=compression, timeout=60)
    assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
