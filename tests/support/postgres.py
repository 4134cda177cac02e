"""A real PostgreSQL server on loopback, with its data in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.programs import missing
from tests.support.server import free_port


@contextmanager
def postgres():
    """Yields the URL for its superuser."""
    found = [*filter(None, [shutil.which("initdb")]), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    if not found:
        missing("PostgreSQL's initdb")
    programs, port = Path(found[0]).resolve().parent, free_port()
    user = "nobody" if os.getuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            subprocess.run([programs / program, "-D", "data", *arguments], cwd=folder, user=user, check=True)

        if user:
            shutil.chown(folder, user)
        run("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C")
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "-w", "-l", "log", "-o", options, "start")
        try:
            yield f"postgresql://postgres@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")
