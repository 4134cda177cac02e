"""OTLP over gRPC."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NoReturn

import grpc

from steplens.api.access.gate import NO_KEY, WRONG_KEY, Gate
from steplens.api.access.policy import INGEST
from steplens.api.context import PROJECT_HEADER, project_in_header
from steplens.api.operations import refusals
from steplens.api.otlp import reply_to
from steplens.experiments.traces import move_to_their_runs, of_runs
from steplens.ingest.otlp.split import Signal, split_export
from steplens.schemas.errors import InvalidInput, SteplensError, Unavailable
from steplens.settings import Settings
from steplens.storage.store import Store

_SERVICES: dict[str, Signal] = {
    "opentelemetry.proto.collector.trace.v1.TraceService": "spans",
    "opentelemetry.proto.collector.logs.v1.LogsService": "logs",
}
_THREADS = 16


def start_grpc(store: Store, settings: Settings) -> grpc.Server:
    # gRPC would otherwise share a port with whichever server has it, and get only some of the spans.
    options = [("grpc.max_receive_message_length", settings.max_body_bytes), ("grpc.so_reuseport", 0)]
    # On the wire one message is a stream of one. Taken as a stream, it is not read until its key has been checked.
    gate = Gate(store, settings)
    handlers = [
        grpc.method_handlers_generic_handler(
            service, {"Export": grpc.stream_unary_rpc_method_handler(partial(_export, store, gate, signal))}
        )
        for service, signal in _SERVICES.items()
    ]
    server = grpc.server(ThreadPoolExecutor(_THREADS, "grpc"), handlers, options=options)
    address = settings.address(settings.port - 1)
    try:
        server.add_insecure_port(address)
    except RuntimeError:
        raise SteplensError(f"cannot listen for OTLP/gRPC on {address}; choose another --port") from None
    server.start()
    return server


def _export(store: Store, gate: Gate, signal: Signal, bodies: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
    metadata = {key: value for key, value in context.invocation_metadata() if isinstance(value, str)}
    try:
        pinned = None if gate.is_open else _key_project(gate, metadata.get("authorization"), context)
        export = split_export(signal, next(bodies, b""), pinned or project_in_header(metadata.get(PROJECT_HEADER)))
        if not pinned:
            move_to_their_runs(store, of_runs(export.records))
        store.writer.submit(export.records).result()
    except InvalidInput as error:
        _refuse(context, grpc.StatusCode.INVALID_ARGUMENT, str(error))
    except Unavailable as error:
        _refuse(context, grpc.StatusCode.UNAVAILABLE, str(error))
    return reply_to(signal, export).SerializeToString()


def _key_project(gate: Gate, authorization: str | None, context: grpc.ServicerContext) -> str | None:
    key = gate.key_in_header(authorization) if authorization else None
    if not key:
        _refuse(context, grpc.StatusCode.UNAUTHENTICATED, WRONG_KEY if authorization else NO_KEY)
    if reason := INGEST.refusal(key):
        _refuse(context, grpc.StatusCode.PERMISSION_DENIED, reason)
    return key.project


def _refuse(context: grpc.ServicerContext, status: grpc.StatusCode, reason: str) -> NoReturn:
    refusals["grpc", status.name] += 1
    context.abort(status, reason)
