"""Reads the bodies of requests, and stores their records."""

import asyncio
import zlib
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Executor
from typing import Any

from fastapi import Depends, Request, Response
from fastapi.routing import APIRoute

from steplens.api.context import settings_of, store_of
from steplens.api.errors import UnreadableBody, UnsupportedMedia
from steplens.schemas.errors import InvalidInput, TooLarge
from steplens.schemas.jsontext import loads
from steplens.schemas.records import Record

_INLINE_BYTES = 32 * 1024
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


async def read_body[Result](request: Request, parse: Callable[[bytes], Result]) -> Result:
    """Decompress and parse the body, off the event loop unless it is small."""
    body, limit = await request.body(), settings_of(request).max_body_bytes
    encoding = request.headers.get("content-encoding", "identity").strip().lower()
    if encoding not in ("identity", "gzip", "deflate", ""):
        raise UnsupportedMedia(f"Content-Encoding {encoding!r} is not supported; use gzip or deflate")
    is_compressed = encoding in ("gzip", "deflate")
    if len(body) < _INLINE_BYTES and not is_compressed:
        return parse(body)
    # Parsing holds the interpreter anyway, and taking turns bounds the memory that it needs.
    parsers: Executor = request.app.state.parsers
    return await asyncio.wrap_future(parsers.submit(lambda: parse(_inflate(body, limit) if is_compressed else body)))


def parse_json(body: bytes) -> Any:
    try:
        return loads(body)
    except InvalidInput as error:
        raise UnreadableBody(f"the body cannot be read: {error}") from None


class JsonRoute(APIRoute):
    """For routes that take a model. FastAPI alone would not decompress its body, or say why it cannot be read."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_parsed(request: Request) -> Response:
            if self.body_field and await request.body():
                request._json = await read_body(request, parse_json)
            return await handle(request)

        return handle_parsed


async def _refuse_body(request: Request) -> None:
    if (await request.body()).strip() not in (b"", b"{}", b"null"):
        raise UnreadableBody("this route takes no body; give its filters in the query")


NO_BODY = [Depends(_refuse_body)]
"""For changes that filters narrow. Filters in a body would be ignored, and the change would reach too far."""


async def store_records(request: Request, records: Sequence[Record]) -> None:
    """Returns once the records are on disk."""
    await asyncio.wrap_future(store_of(request).writer.submit(records))


def _inflate(body: bytes, limit: int) -> bytes:
    members: list[bytes] = []
    room = limit
    while body:
        stream = zlib.decompressobj(_GZIP_OR_ZLIB)
        try:
            members.append(stream.decompress(body, room + 1))
        except zlib.error as error:
            raise UnreadableBody(f"the body cannot be decompressed: {error}") from None
        # Each further gzip member costs a copy of the rest of the body, so that counts against the limit too.
        body = stream.unused_data
        if (room := room - len(members[-1]) - len(body)) < 0:
            raise TooLarge(f"the decompressed body is over the limit of {limit // 2**20} MB (STEPLENS_MAX_BODY_MB)")
        if not stream.eof:
            raise UnreadableBody("the compressed body is cut off")
    return b"".join(members)
