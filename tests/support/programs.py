"""Runs a user's program in a process of its own, in which it can reach nothing but loopback."""

import os
import subprocess
import sys
import textwrap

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
    """No setting of the developer's, such as a vendor's key or a proxy, is passed on."""
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "SYSTEMROOT") if name in os.environ}
    command = [sys.executable, "-X", "utf8", "-c", _GUARD + textwrap.dedent(source)]
    done = subprocess.run(command, env=kept | environment, capture_output=True, encoding="utf-8", timeout=240)
    assert done.returncode == 0, done.stderr
    return done
