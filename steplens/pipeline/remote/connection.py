"""What servers and workers share in Redis, and under which keys."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import NamedTuple

import redis
from dramatiq.brokers.redis import RedisBroker
from dramatiq.errors import BrokerConnectionError

from steplens.evaluators.registry import built_in
from steplens.schemas.errors import SteplensError, Unavailable
from steplens.settings import Settings

ACTOR = "derive"
# A worker of another version would derive other rows, so it must not get the jobs.
QUEUE = "-".join(["scoring", *version("steplens").split("+"), *(str(each.version) for each in built_in())])
_TIMEOUT_SECONDS = 5


class JobKeys(NamedTuple):
    """A message holds only the id of its job, so sending it again is cheap."""

    job: str
    taken: str
    """A worker keeps renewing it, so the time that it has left tells how long the worker has been silent."""
    rows: str


class Connection:
    def __init__(self, settings: Settings) -> None:
        if not settings.redis_url:
            raise SteplensError("set STEPLENS_REDIS_URL to the Redis that the servers use")
        self.prefix = f"steplens:{settings.clickhouse_database}"
        self.lease_ms = int(settings.lease_seconds * 1000)
        self.kept_ms = 4 * self.lease_ms
        """How long jobs and rows, which hold users' data, outlast the server that waits for them."""
        self.redis = redis.Redis.from_url(
            settings.redis_url.get_secret_value(),
            socket_timeout=_TIMEOUT_SECONDS,
            socket_connect_timeout=_TIMEOUT_SECONDS,
        )
        # With no middleware, Dramatiq neither retries nor times out a job. The scheduler and the pool see to both.
        self.broker = RedisBroker(client=self.redis, namespace=self.prefix, middleware=[])  # type: ignore[no-untyped-call]

    def keys(self, job_id: str) -> JobKeys:
        return JobKeys(*(f"{self.prefix}:{name}:{job_id}" for name in JobKeys._fields))


@contextmanager
def reaching_redis() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, BrokerConnectionError) as error:
        raise Unavailable(f"Redis is unavailable ({type(error).__name__})") from error
