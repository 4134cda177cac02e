"""Runs a function in another process, with limits on its time and memory.

Queries and charts are programs that an agent wrote. No engine's own limits cover everything that they can do, and
the server has to outlive them. Processes are used again, since starting one costs more than most queries.
"""

import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from steplens.schemas.errors import SteplensError, Unavailable

_MOST_PROCESSES = 4
_IDLE_SECONDS = 60
_SERVE = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class LimitExceeded(SteplensError):
    """The work ran out of time or memory."""


class _Worker:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-c", _SERVE, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the server, and must not look like a failed query
        )
        self.used_at = time.monotonic()

    def exchange(self, request: Any) -> Any:
        assert self.process.stdin and self.process.stdout
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)

    def close(self) -> int:
        """It ends when its input does."""
        with suppress(OSError):
            self.process.communicate()
        return self.process.wait()


_slots = threading.BoundedSemaphore(_MOST_PROCESSES)
_idle: dict[Callable[..., Any], list[_Worker]] = {}
"""By function, so that what one library keeps in memory does not count against another."""


def isolated[Result](function: Callable[..., Result], *arguments: Any, seconds: float, megabytes: int) -> Result:
    """A SteplensError of the function is raised again here, and any other failure of it as Unavailable."""
    with _slots:
        idle = _idle.setdefault(function, [])
        worker = _take(idle)
        try:
            result: Result | SteplensError = worker.exchange((function, arguments, seconds, megabytes))
        except EOFError, OSError, pickle.UnpicklingError:
            raise _cause_of_end(worker.close(), seconds, megabytes) from None
        if isinstance(result, LimitExceeded):
            worker.close()
        else:
            worker.used_at = time.monotonic()
            idle.append(worker)
    if isinstance(result, SteplensError):
        raise result
    return result


def _take(idle: list[_Worker]) -> _Worker:
    with suppress(IndexError):
        while True:
            worker = idle.pop()
            if worker.process.poll() is None and time.monotonic() - worker.used_at < _IDLE_SECONDS / 2:
                return worker
            worker.close()
    return _Worker()


def _cause_of_end(code: int, seconds: float, megabytes: int) -> SteplensError:
    if code == -signal.SIGALRM:
        return LimitExceeded(f"it was stopped after {seconds:g} seconds")
    if -code in (signal.SIGABRT, signal.SIGTRAP, signal.SIGSEGV, signal.SIGILL):
        return LimitExceeded(f"it crashed the engine, which is limited to {megabytes:,} MB of memory")
    return Unavailable(f"the process that ran it ended with status {code}")


def serve() -> None:
    """The other process. The alarm's default action ends it, even in the middle of native code."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    while True:
        signal.alarm(_IDLE_SECONDS)
        try:
            function, arguments, seconds, megabytes = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        signal.setitimer(signal.ITIMER_REAL, seconds)
        with suppress(ValueError):  # the system's own limit is lower
            resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 2**20, resource.getrlimit(resource.RLIMIT_DATA)[1]))
        try:
            reply = pickle.dumps(function(*arguments))
        except MemoryError:
            reply = pickle.dumps(LimitExceeded(f"it needs more than {megabytes:,} MB of memory"))
        except SteplensError as error:
            reply = pickle.dumps(error)
        except Exception as error:
            reply = pickle.dumps(Unavailable(f"{type(error).__name__}: {error}"))
        replies.write(reply)
        replies.flush()
