"""Real frameworks' telemetry, many times over, as a workload."""

from hashlib import blake2b

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.workload import Workload
from tests.support.captures import NAMES, load_capture

_BATCH = 512


def replayed(copies: int) -> Workload:
    """Each copy has its own ids, but the texts repeat, so caches help more than they would in production."""
    originals = [
        (request.body, capture.expected["session_id"])
        for capture in map(load_capture, NAMES)
        for request in capture.requests
        if request.signal == "traces" and request.content_type != "application/json"
    ]
    load, batch, in_batch = Workload([], 0), b"", 0
    for copy in range(copies):
        for body, session_id in originals:
            if session_id:
                # An id of the same length leaves the protobuf around it valid.
                body = body.replace(session_id.encode(), f"{copy:06}{session_id[6:]}".encode())
            request = ExportTraceServiceRequest.FromString(body)
            for span in (
                span for group in request.resource_spans for scope in group.scope_spans for span in scope.spans
            ):
                span.trace_id = blake2b(span.trace_id, key=str(copy).encode(), digest_size=16).digest()
                load.spans, in_batch = load.spans + 1, in_batch + 1
            batch += request.SerializeToString()
            if in_batch >= _BATCH:
                load.bodies.append(batch)
                batch, in_batch = b"", 0
    load.bodies += [batch] * bool(batch)
    return load
