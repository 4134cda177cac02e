"""Claims for leases, kept in Redis."""

from steplens.pipeline.remote.connection import Connection, reaching_redis

# An empty Redis may have been flushed while someone held a name, so it grants none until that claim has run out.
_CLAIM = """
local now = redis.call('TIME')
now = now[1] * 1000 + math.floor(now[2] / 1000)
redis.call('SET', KEYS[2], now, 'NX')
if now - redis.call('GET', KEYS[2]) < tonumber(ARGV[2]) then return 0 end
if (redis.call('GET', KEYS[1]) or ARGV[1]) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1
"""
_RELEASE = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end"


class RedisClaims:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection.redis
        self._prefix = f"{connection.prefix}:claim:"
        self._known = f"{connection.prefix}:claims-since"

    def claim(self, name: str, holder: str, seconds: float) -> bool:
        with reaching_redis():
            return bool(self._redis.eval(_CLAIM, 2, self._prefix + name, self._known, holder, int(seconds * 1000)))

    def is_taken(self, name: str, besides: str) -> bool:
        with reaching_redis():
            return self._redis.get(self._prefix + name) not in (None, besides.encode())

    def release(self, name: str, holder: str) -> None:
        with reaching_redis():
            self._redis.eval(_RELEASE, 1, self._prefix + name, holder)
