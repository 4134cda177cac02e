"""OTLP over gRPC."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc

from steplens.api.context import PROJECT_HEADER, project_in_header
from steplens.api.otlp import reply_to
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
    handlers = [
        grpc.method_handlers_generic_handler(
            service, {"Export": grpc.unary_unary_rpc_method_handler(partial(_export, store, signal))}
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


def _export(store: Store, signal: Signal, body: bytes, context: grpc.ServicerContext) -> bytes:
    metadata = {key: value for key, value in context.invocation_metadata() if isinstance(value, str)}
    try:
        export = split_export(signal, body, project_in_header(metadata.get(PROJECT_HEADER)))
        store.writer.submit(export.records).result()
    except InvalidInput as error:
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
    except Unavailable as error:
        context.abort(grpc.StatusCode.UNAVAILABLE, str(error))
    return reply_to(signal, export).SerializeToString()
