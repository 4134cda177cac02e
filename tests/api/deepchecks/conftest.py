import os
import socket

import pytest


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """The client falls back on its vendor's cloud, so nothing else may resolve."""
    for name in list(os.environ):
        if name.upper().startswith(("DEEPCHECKS_", "AWS_PARTNER_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    resolve = socket.getaddrinfo

    def resolve_loopback(host, *rest, **options):
        assert host == "127.0.0.1"
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)
