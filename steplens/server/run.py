"""Starts the server."""

import gc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib import import_module

from steplens.settings import Settings
from steplens.storage.store import Store


def serve(settings: Settings, on_ready: Callable[[], None]) -> None:
    gc.disable()  # until it listens: what is made now lives as long as the process
    if not settings.clickhouse_url:
        import_module("chdb")  # two threads must not import numpy at once
    # Opening the store mostly waits for the disk, so the web application is loaded meanwhile.
    with ThreadPoolExecutor(1) as thread:
        opening = thread.submit(Store, settings)
        from steplens.server.listening import listen
    with closing(opening.result()) as store:
        if store.database.directory:
            store.database.directory.keep_temporary_files()
        listen(store, settings, on_ready)
