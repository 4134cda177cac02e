"""OTLP over HTTP."""

import asyncio
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from steplens.api.bodies import read_body, store_records
from steplens.api.context import project_of, store_of
from steplens.api.errors import UnsupportedMedia, headers_for, status_of
from steplens.experiments.traces import move_to_their_runs, of_runs
from steplens.ingest.otlp.split import Export, Signal, split_export
from steplens.schemas.errors import SteplensError

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_CONTENT = {_PROTOBUF: {"schema": {"type": "string", "format": "binary"}}, _JSON: {"schema": {"type": "object"}}}
_ROUTE: dict[str, Any] = {
    "openapi_extra": {"requestBody": {"content": _CONTENT}},
    "responses": {status: {"content": _CONTENT, "model": None} for status in (200, "4XX", 503)},
    "response_class": Response,
}

router = APIRouter(tags=["Telemetry"])


@router.post("/v1/traces", **_ROUTE)
@router.post("/api/public/otel/v1/traces", name="export_langfuse_traces", **_ROUTE)
async def export_traces(request: Request) -> Response:
    """Store OTLP spans. Spans that cannot be read are counted in `partial_success`, and the rest are kept."""
    return await _export("spans", request)


@router.post("/v1/logs", **_ROUTE)
async def export_logs(request: Request) -> Response:
    """Store OTLP log records that belong to spans. Some instrumentations send messages this way."""
    return await _export("logs", request)


def reply_to(signal: Signal, export: Export) -> Message:
    rejected = "rejected_spans" if signal == "spans" else "rejected_log_records"
    reply: Any = ExportTraceServiceResponse if signal == "spans" else ExportLogsServiceResponse
    partial_success = {rejected: len(export.problems), "error_message": export.problems[0]} if export.problems else None
    message: Message = reply(partial_success=partial_success)
    return message


async def _export(signal: Signal, request: Request) -> Response:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    is_json = media_type == _JSON
    try:
        if media_type not in (_PROTOBUF, _JSON, "application/protobuf"):
            raise UnsupportedMedia(f"Content-Type must be {_PROTOBUF} or {_JSON}")
        export = await read_body(request, partial(split_export, signal, project=project_of(request), is_json=is_json))
        if (evaluated := of_runs(export.records)) and not request.scope.get("key_project"):
            await asyncio.to_thread(move_to_their_runs, store_of(request), evaluated)
        await store_records(request, export.records)
        status, message = 200, reply_to(signal, export)
    except SteplensError as error:
        # OTLP has 400 for all data that is bad.
        status, message = 400 if status_of(error) == 422 else status_of(error), Status(message=str(error))
    content = MessageToJson(message, indent=None) if is_json else message.SerializeToString()
    return Response(content, status, headers_for(status), _JSON if is_json else _PROTOBUF)
