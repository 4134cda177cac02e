"""Keeps the ClickHouse drivers from loading pandas, PyArrow and numpy, which they do whenever those are installed."""

import sys
from importlib import import_module

from clickhouse_connect.driver import options


def load_drivers_lean(*, is_embedded: bool) -> None:
    """We pass no data frames, and these libraries cost a third of the start. Call it before any thread starts."""
    vars(options).update(pd=None, np=None)
    if is_embedded and "pyarrow" not in sys.modules:
        sys.modules["pyarrow"] = None  # type: ignore[assignment]  # makes its import fail
        try:
            import_module("chdb.state")
        finally:
            del sys.modules["pyarrow"]
