"""Answers HTTP and gRPC until the process is told to stop."""

import gc
import os
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack

import uvicorn
from fastapi import FastAPI

from steplens.api.grpc import start_grpc
from steplens.api.operations import CountRefusals
from steplens.schemas.errors import SteplensError
from steplens.server.app import create_app
from steplens.server.variables import refuse_misspelt
from steplens.settings import Settings
from steplens.storage.store import Store

_SHUTDOWN_SECONDS = 10


class _Server(uvicorn.Server):
    app: FastAPI
    on_ready: Callable[[], None]

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        # Left to Uvicorn, a wrong setting for some background work would be reported as a traceback.
        async with self.app.router.lifespan_context(self.app):
            await super().serve(sockets)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        gc.freeze()
        gc.enable()
        threading.Thread(target=self.on_ready, daemon=True).start()


def listen(store: Store, settings: Settings, on_ready: Callable[[], None]) -> None:
    refuse_misspelt(os.environ)
    with ExitStack() as running:
        app = create_app(store, settings)
        listener = running.enter_context(_socket(settings))
        grpc_server = start_grpc(store, settings)
        running.callback(lambda: grpc_server.stop(_SHUTDOWN_SECONDS).wait())
        config = uvicorn.Config(
            CountRefusals(app),
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        server = _Server(config)
        server.app, server.on_ready = app, on_ready
        # Uvicorn raises the signal again once it has stopped, which would end the process before the store closes.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        server.run([listener])


def _socket(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        address = settings.address(settings.port)
        raise SteplensError(
            f"cannot listen on {address} ({os.strerror(error.errno or 0)}); choose another --port"
        ) from None
