"""Scoring on other machines, through Dramatiq on Redis. Redis holds nothing that cannot be made again."""

from importlib.util import find_spec

from steplens.schemas.errors import SteplensError

if not (find_spec("dramatiq") and find_spec("redis")):
    raise SteplensError("scoring through Redis needs an extra: pip install 'steplens[workers]'")
