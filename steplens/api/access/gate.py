"""Tells which key a token or a cookie stands for."""

import binascii
import hmac
import time
from base64 import b64decode
from contextlib import suppress

from pydantic import SecretStr

from steplens.api.guards import is_loopback
from steplens.schemas.errors import InvalidInput, SteplensError, Unavailable
from steplens.schemas.keys import ApiKey
from steplens.settings import FromEnvironment, Settings
from steplens.storage.keys import digest_of, proof_of
from steplens.storage.store import Store

COOKIE = "steplens_signin"
SIGN_IN_SECONDS = 7 * 24 * 3600
NO_KEY = "this server needs an API key: send `Authorization: Bearer KEY`, or set STEPLENS_API_KEY"
WRONG_KEY = "the API key is unknown or revoked"

_OPERATOR = ApiKey(id="environment", role="admin", project=None)
_STALE_SECONDS = 10
_SHORTEST_KEY = 24


class AccessSettings(FromEnvironment):
    operator_key: SecretStr | None = None
    """An admin key for all projects that is not stored."""
    admins_set_agents: bool = False
    """Whether a project's admin may choose the URLs that the server calls."""


class Gate:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.settings = AccessSettings()
        self._store, self._keys = store, store.keys
        given = self.settings.operator_key
        if given and len(given.get_secret_value().strip()) < _SHORTEST_KEY:
            raise InvalidInput(f"STEPLENS_OPERATOR_KEY needs at least {_SHORTEST_KEY} characters")
        self._operator = digest_of(proof_of(given.get_secret_value().strip())) if given else None
        self._may_be_open = is_loopback(settings.host) and not given
        if not (self._may_be_open or given or self._keys.valid):
            place = "" if settings.clickhouse_url else f" --data {settings.data}"
            raise SteplensError(
                "listening beyond loopback needs API keys, and there is none. Make one with "
                f"`steplens keys create --role admin --all-projects{place}`, or set STEPLENS_OPERATOR_KEY."
            )

    @property
    def is_open(self) -> bool:
        return self._may_be_open and not self._keys.ever_made

    def key_in_header(self, authorization: str) -> ApiKey | None:
        """After `Basic`, the Deepchecks client sends the bare key, and Langfuse's sends it as the password."""
        scheme, _, token = authorization.strip().partition(" ")
        scheme, token = scheme.lower(), token.strip()
        if scheme not in ("bearer", "basic"):
            return None
        if (key := self._key(proof_of(token))) or scheme == "bearer":
            return key
        with suppress(binascii.Error, ValueError):
            user, _, password = b64decode(token).decode().partition(":")
            return self._key(proof_of(password or user))
        return None

    def key_in_cookie(self, cookie: str) -> ApiKey | None:
        signed, _, signature = cookie.rpartition(".")
        if not hmac.compare_digest(signature.encode(), self._signature(signed).encode()):
            return None
        proof, _, expiry = signed.partition(".")
        return self._key(proof) if int(expiry) > time.time() else None

    def cookie_for(self, token: str) -> str:
        signed = f"{proof_of(token)}.{int(time.time()) + SIGN_IN_SECONDS}"
        return f"{signed}.{self._signature(signed)}"

    def _signature(self, signed: str) -> str:
        return hmac.digest(self._store.secret.derived("cookie"), signed.encode(), "sha256").hex()

    def _key(self, proof: str) -> ApiKey | None:
        digest = digest_of(proof)
        if digest == self._operator:
            return _OPERATOR
        # Another process may have revoked it.
        if not self._store.database.directory and time.monotonic() - self._keys.loaded_at > _STALE_SECONDS:
            raise Unavailable("storage is unavailable, so the key cannot be checked")
        return self._keys.valid.get(digest)
