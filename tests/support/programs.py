"""Programs that tests run: a user's, and those that must be installed."""

import os
import subprocess
import sys
import textwrap

import pytest

_GUARD = """
import os, sys

def _loopback_only(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        print("the program tried to reach", host, file=sys.stderr, flush=True)
        os._exit(70)

sys.addaudithook(_loopback_only)
"""


def run_program(source, **environment):
    """It can reach nothing but loopback, and inherits no setting, such as a vendor's key or a proxy."""
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "SYSTEMROOT") if name in os.environ}
    command = [sys.executable, "-X", "utf8", "-c", _GUARD + textwrap.dedent(source)]
    done = subprocess.run(command, env=kept | environment, capture_output=True, encoding="utf-8", timeout=240)
    assert done.returncode == 0, done.stderr
    return done


def missing(program):
    """CI installs every program that a test needs, so there the test fails."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{program} is not installed")
