"""A real Redis, and `steplens worker` processes for it."""

import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import redis

from tests.support.programs import missing
from tests.support.server import free_port


class RedisServer:
    """It keeps nothing on disk, so a stop and a start lose everything."""

    def __init__(self, folder):
        if not shutil.which("redis-server"):
            missing("redis-server")
        self.folder, self.port, self.process = folder, free_port(), None
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        while self.process.poll() is None:
            with suppress(redis.ConnectionError):
                self.client.ping()
                return self
            time.sleep(0.05)
        raise RuntimeError("redis-server did not start")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.client.close()
        self.stop()


@contextmanager
def worker(environment):
    process = psutil.Popen([sys.executable, "-m", "steplens", "worker"], env=environment)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()
