"""Where the SDK's spans go. Its tracer provider is its own, so the application's telemetry settings do not apply."""

import secrets
import time
from dataclasses import dataclass
from inspect import signature
from multiprocessing.util import Finalize

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import Tracer

from steplens.sdk.client import server_headers, server_url
from steplens.sdk.losses import report_losses
from steplens.sdk.sending import Sender

_EXIT_SECONDS = 3
_EXIT_ROUNDS = 10
_NO_LIMITS = SpanLimits(**dict.fromkeys(signature(SpanLimits).parameters, SpanLimits.UNSET))


@dataclass(frozen=True, slots=True)
class Configuration:
    tracer: Tracer
    version: str | None
    environment: str | None


class _UnseededIds(IdGenerator):
    """The stock generator draws from `random`, so a program that seeds it would repeat its ids on every run."""

    def generate_span_id(self) -> int:
        return secrets.randbits(64) or 1

    def generate_trace_id(self) -> int:
        return secrets.randbits(128) or 1


_destinations: dict[tuple[str, ...], tuple[Tracer, Sender]] = {}
_configuration: Configuration | None = None


def configure(
    url: str | None = None,
    *,
    project: str | None = None,
    api_key: str | None = None,
    version: str | None = None,
    environment: str | None = None,
) -> None:
    """Set where sessions opened from now on are sent, and their default version and environment.

    The first three default to `STEPLENS_URL`, `STEPLENS_PROJECT` and `STEPLENS_API_KEY`.
    """
    global _configuration
    url, headers = server_url(url), server_headers(project, api_key)
    key = (url, *headers.values())
    if key not in _destinations:
        sender = Sender(url, headers, on_start=_flush_on_exit)
        provider = TracerProvider(
            ALWAYS_ON, Resource.get_empty(), shutdown_on_exit=False, id_generator=_UnseededIds(), span_limits=_NO_LIMITS
        )
        provider.add_span_processor(sender)
        _destinations.setdefault(key, (provider.get_tracer("steplens"), sender))
    _configuration = Configuration(_destinations[key][0], version, environment)


def configuration() -> Configuration:
    if _configuration is None:
        configure()
    assert _configuration
    return _configuration


def flush(timeout: float = 10) -> bool:
    """Wait at most `timeout` seconds for what is logged so far to be stored.

    False means that some of it is still queued, or that spans were dropped since the last flush.
    """
    deadline = time.monotonic() + timeout
    outcomes = [sender.flush(deadline) for sender in _senders()]
    report_losses()
    return all(outcomes)


def _senders() -> list[Sender]:
    return [sender for _, sender in list(_destinations.values())]


def _flush_on_exit() -> None:
    # Unlike `atexit`, this also runs in the workers of `multiprocessing`.
    Finalize(None, _finish, exitpriority=0)


def _finish() -> None:
    """Send the backlog for as long as the server keeps taking it, within a bound."""
    for _ in range(_EXIT_ROUNDS):
        settled = _settled()
        if flush(_EXIT_SECONDS) or _settled() == settled:
            break
    for sender in _senders():
        sender.shutdown()
    report_losses()


def _settled() -> int:
    return sum(sender.settled for sender in _senders())
