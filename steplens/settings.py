"""The server's settings. Each is also a `STEPLENS_*` environment variable."""

import os
from pathlib import Path

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

DEFAULT_PORT = 4318


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="STEPLENS_", env_ignore_empty=True)

    data: Path = Path("steplens-data")
    host: str = "127.0.0.1"
    port: int = Field(DEFAULT_PORT, ge=2, le=65535)
    allowed_hosts: str = ""
    """Host names, separated by commas, that the server answers to besides loopback."""

    clickhouse_url: SecretStr | None = None
    clickhouse_memory_mb: int = Field(768, ge=256)
    max_body_mb: int = Field(64, ge=1)
    scoring_processes: int = Field(default_factory=lambda: min(os.cpu_count() or 1, 16), ge=1)

    @property
    def max_body_bytes(self) -> int:
        return self.max_body_mb * 2**20

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"
