"""The server's settings. Each is also a `STEPLENS_*` environment variable."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, ModelWrapValidatorHandler, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from steplens.schemas.errors import describe_problems

DEFAULT_PORT = 4318
_Name = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_-]*$", max_length=100)]
_IN_ANY_CASE = BeforeValidator(str.lower)


class FromEnvironment(BaseSettings):
    """A group of settings. An error names the variable, and never its value, which may be a secret."""

    model_config = SettingsConfigDict(env_prefix="STEPLENS_", env_ignore_empty=True, hide_input_in_errors=True)

    @classmethod
    def variable(cls, field: object) -> str:
        return f"{cls.model_config['env_prefix']}{field}".upper()

    @model_validator(mode="wrap")
    @classmethod
    def _naming_variables(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return validate(given)
        except ValidationError as error:
            named = [
                {**each, "loc": [*map(cls.variable, each["loc"][:1]), *each["loc"][1:]]} for each in error.errors()
            ]
            raise ValueError(describe_problems(named)) from None


class Settings(FromEnvironment):
    data: Path = Path("steplens-data")
    host: str = "127.0.0.1"
    port: int = Field(DEFAULT_PORT, ge=2, le=65535)
    allowed_hosts: str = ""
    """Host names, separated by commas, that the server answers to besides loopback."""

    clickhouse_url: SecretStr | None = None
    clickhouse_database: _Name = "steplens"
    """Names the installation, on a ClickHouse server and in Redis."""
    clickhouse_cluster: _Name | None = None
    clickhouse_memory_mb: int = Field(768, ge=256)
    max_body_mb: int = Field(64, ge=1)
    scoring_processes: int | None = Field(None, ge=1)
    """By default, one for each usable core."""
    redis_url: SecretStr | None = None
    """With it, `steplens worker` does the scoring."""
    lease_seconds: float = Field(15, ge=1)
    """How long a server or worker may be silent before another takes over its work."""
    log_format: Annotated[Literal["auto", "text", "json"], _IN_ANY_CASE] = "auto"
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _IN_ANY_CASE] = "info"

    @model_validator(mode="after")
    def _check_services(self) -> Self:
        if self.clickhouse_url:
            url = urlsplit(self.clickhouse_url.get_secret_value())
            if url.scheme not in ("http", "https") or not url.hostname:
                raise ValueError("STEPLENS_CLICKHOUSE_URL must look like http://user:password@host:8123")
            if url.path.strip("/"):
                raise ValueError("name the database in STEPLENS_CLICKHOUSE_DATABASE, not in STEPLENS_CLICKHOUSE_URL")
        if self.redis_url and urlsplit(self.redis_url.get_secret_value()).scheme not in ("redis", "rediss", "unix"):
            raise ValueError("STEPLENS_REDIS_URL must look like redis://:password@host:6379/0")
        if self.clickhouse_cluster and not (self.clickhouse_url and self.redis_url):
            raise ValueError("STEPLENS_CLICKHOUSE_CLUSTER needs STEPLENS_CLICKHOUSE_URL and STEPLENS_REDIS_URL")
        return self

    @property
    def max_body_bytes(self) -> int:
        return self.max_body_mb * 2**20

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"
