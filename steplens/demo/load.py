"""Sends the demo's telemetry to a server, over OTLP like any agent's."""

import time
from random import Random

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from steplens.demo.agent import Conversation
from steplens.demo.telemetry import Recorder
from steplens.schemas.results import Status
from steplens.sdk.client import Client

PROJECT = "demo"
_CASES = 160
_DAYS_AGO = {"v1": (14, 6), "v2": (7, 0.01)}


def load_demo(client: Client) -> Status:
    """Load the demo unless it is there, and wait for its scores."""
    if not client.wait_until_scored().sessions:
        exporter = InMemorySpanExporter()
        for version in _DAYS_AGO:
            _run_version(version, exporter)
        body = encode_spans(exporter.get_finished_spans()).SerializeToString()
        client.upload("/v1/traces", body, "application/x-protobuf")
    return client.wait_until_scored()


def _run_version(version: str, exporter: InMemorySpanExporter) -> None:
    resource = {
        "service.name": "support-agent",
        "service.version": version,
        "deployment.environment.name": "production",
    }
    provider = TracerProvider(resource=Resource(resource), shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer, arrivals = provider.get_tracer("steplens.demo"), Random(version)
    for case in range(_CASES):
        start_ns = time.time_ns() - int(arrivals.uniform(*_DAYS_AGO[version]) * 86_400e9)
        Recorder(tracer, f"{version}-{case:03}", start_ns).record(Conversation(case, version))
