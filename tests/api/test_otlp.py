import gzip
import json
import zlib

import grpc
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc import log_exporter as grpc_logs
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc_traces
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http import log_exporter as http_logs
from opentelemetry.exporter.otlp.proto.http import trace_exporter as http_traces
from opentelemetry.logs import LogRecord
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from tests.support.telemetry import PROTOBUF, START_NS, export, reply, send, span, tool

JSON = {"content-type": "application/json; charset=utf-8"}


def json_span(number, **fields):
    attributes = [
        {"key": key, "value": {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}}
        for key, value in reply().items()
    ]
    return {
        "traceId": f"{0xABC:032X}",
        "spanId": f"{number:016x}",
        "name": f"span {number}",
        "startTimeUnixNano": str(START_NS + number * 10**9),
        "endTimeUnixNano": str(START_NS + number * 10**9 + 5 * 10**8),
        "attributes": attributes,
        "fieldFromTheFuture": 1,
    } | fields


def json_export(*spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})


def stock_exporters(transport, server, project):
    headers = {"x-steplens-project": project}
    if transport == "grpc":
        options = {"endpoint": f"127.0.0.1:{server.port - 1}", "insecure": True, "headers": headers}
        return grpc_traces.OTLPSpanExporter(**options), grpc_logs.OTLPLogExporter(**options)
    options = {"headers": headers, "compression": Compression(transport)}
    return (
        http_traces.OTLPSpanExporter(f"{server.url}/v1/traces", **options),
        http_logs.OTLPLogExporter(f"{server.url}/v1/logs", **options),
    )


@pytest.mark.parametrize("transport", ["none", "gzip", "deflate", "grpc"])
def test_stock_exporters_deliver_spans_and_logs(server, client, project, transport):
    span_exporter, log_exporter = stock_exporters(transport, server, project)
    traces, logs = TracerProvider(), LoggerProvider()
    traces.add_span_processor(BatchSpanProcessor(span_exporter))
    logs.add_log_record_processor(SimpleLogRecordProcessor(log_exporter))
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.conversation.id": "s", "gen_ai.usage.input_tokens": 7}
    with traces.get_tracer("test").start_as_current_span("chat", attributes=attributes):
        logger = logs.get_logger("test")
        logger.emit(LogRecord(event_name="gen_ai.user.message", body={"content": "Hello"}))
        logger.emit(LogRecord(event_name="gen_ai.choice", body={"message": {"role": "assistant", "content": "Hi"}}))
    traces.shutdown()
    logs.shutdown()

    client.wait_until_scored()
    assert client.session("s").input_tokens == 7
    assert [(each.input, each.output) for each in client.interactions()] == [("Hello", "Hi")]


def test_protobuf_and_json_give_one_span(client):
    answer = send(client, span(0xABC, 1, attributes=reply()))
    assert answer.headers["content-type"] == "application/x-protobuf"
    assert not ExportTraceServiceResponse.FromString(answer.content).HasField("partial_success")
    chunked = iter([json_export(json_span(1)).encode()])
    answer = client.http.post("/v1/traces", content=chunked, headers=JSON)
    assert (answer.status_code, answer.headers["content-type"], answer.json()) == (200, "application/json", {})
    assert client.wait_until_scored().spans == 1
    [stored] = client.request("GET", "/v1/spans", session_id=f"{0xABC:032x}").json()["items"]
    assert (stored["span_id"], stored["attributes"]) == (f"{1:016x}", reply())


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_cut_off_compression_is_refused(client, encoding, compress):
    body, headers = compress(export(span(1, 1, attributes=reply()))), PROTOBUF | {"content-encoding": encoding}
    answer = client.http.post("/v1/traces", content=body[:-10], headers=headers)
    assert (answer.status_code, "cut off" in Status.FromString(answer.content).message) == (400, True)


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"\xff\xff", PROTOBUF, 400),
        (b"[]", JSON, 400),
        (b"", {"content-type": "text/plain"}, 415),
        (b"", PROTOBUF, 200),
    ],
)
def test_the_status_tells_a_broken_export_from_an_unknown_type_and_an_empty_one(client, body, headers, status):
    assert client.http.post("/v1/traces", content=body, headers=headers).status_code == status


def test_grpc_refuses_what_is_not_an_export(server):
    with grpc.insecure_channel(f"127.0.0.1:{server.port - 1}") as channel, pytest.raises(grpc.RpcError) as refusal:
        channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")(b"\xff\xff")
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_one_bad_span_never_costs_its_batch(client):
    partial = ExportTraceServiceResponse.FromString(send(client, span(1, 1), span(0, 2)).content).partial_success
    assert (partial.rejected_spans, "trace id" in partial.error_message) == (1, True)
    body = json_export(json_span(3), json_span(4, traceId="not hex"), json_span(5, startTimeUnixNano="noon"), 7)
    assert client.http.post("/v1/traces", content=body, headers=JSON).json()["partialSuccess"]["rejectedSpans"] == "3"
    assert client.wait_until_scored().spans == 2


def test_broken_utf8_is_mended(client):
    body = export(span(1, 1, attributes=reply(answer="half ___ emoji"))).replace(b"___", b"\xed\xa0\xbe")
    client.http.post("/v1/traces", content=body, headers=PROTOBUF).raise_for_status()
    client.wait_until_scored()
    assert next(client.interactions()).output == "half \ufffd\ufffd\ufffd emoji"


def test_the_project_comes_from_the_resource_unless_a_header_names_one(server, client, project):
    with server.client() as anyone:
        send(anyone, span(1, 1), resource={"openinference.project.name": project})
    send(client, span(2, 1), resource={"openinference.project.name": "ignored"})
    assert client.wait_until_scored().sessions == 2


def test_the_session_id_may_be_on_any_span(client):
    named = {"session.id": "s"}
    send(client, span(1, 1, attributes=named, end=9), span(1, 2, 1, reply("one", tokens=1)))
    send(client, span(2, 11, end=19), span(2, 12, 11, reply("two", tokens=20) | named))
    send(client, span(3, 22, 21, reply("three", tokens=300) | named))
    client.wait_until_scored()
    assert [(s.session_id, s.span_count, s.input_tokens) for s in client.sessions()] == [("s", 5, 321)]


def test_late_spans_move_and_rescore_their_session(client):
    send(client, span(1, 5, 1, reply()))
    client.wait_until_scored()
    [before] = client.sessions()
    assert before.session_id == f"{1:032x}"

    send(client, span(1, 1, 0, {"session.id": "s"}, end=9), span(1, 2, 1, tool()), resource={"service.version": "v7"})
    status = client.wait_until_scored()
    [after] = client.sessions()
    assert (after.session_id, after.version, after.revision > before.revision) == ("s", "v7", True)
    assert [(each.session_id, each.type) for each in client.interactions()] == [("s", "tool_use"), ("s", "generation")]
    assert (status.spans, status.sessions) == (3, 1)


def test_large_and_cut_off_attributes_are_kept(client):
    cut = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": '[{"role": "user", "parts": [{"type": "te'}
    large = "x" * 5_000_000
    spans = [span(1, 1, 0, tool(result=large) | {"session.id": "s"}), span(1, 2, 0, cut), span(1, 3, 0, reply())]
    send(client, *spans)
    assert client.wait_until_scored().spans == 3
    assert "truncated_attribute" in [each.diagnosis.code for each in client.diagnoses()]
    assert next(client.interactions(session_id="s", expand=True)).tool_response == large
