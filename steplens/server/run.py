"""Starts the server."""

import gc
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from steplens.settings import Settings
from steplens.storage.drivers import load_drivers_lean
from steplens.storage.store import Store


def serve(settings: Settings, on_ready: Callable[[], None]) -> None:
    gc.disable()  # until it listens: what is made now lives as long as the process
    # Work passes between threads often, and would wait the default 5 ms for the interpreter each time.
    sys.setswitchinterval(0.0005)
    load_drivers_lean(is_embedded=not settings.clickhouse_url)
    # Opening the store mostly waits for the disk, so the web application is loaded meanwhile.
    with ThreadPoolExecutor(1) as thread:
        opening = thread.submit(Store, settings)
        from steplens.server.listening import listen
    with closing(opening.result()) as store:
        if store.database.directory:
            store.database.directory.keep_temporary_files()
        listen(store, settings, on_ready)
