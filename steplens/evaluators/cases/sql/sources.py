"""The databases that queries run on. Only the operator names them."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import SettingsError

from steplens.evaluators.cases.outcomes import Context, Unscorable
from steplens.schemas.errors import InvalidInput, SteplensError, describe_problems
from steplens.settings import FromEnvironment

Dialect = Literal["sqlite", "duckdb", "postgres", "clickhouse"]

_SCHEMES: dict[str, Dialect] = {
    "sqlite": "sqlite",
    "duckdb": "duckdb",
    "postgresql": "postgres",
    "postgres": "postgres",
    "clickhouse": "clickhouse",
    "clickhouses": "clickhouse",
}


class QueryFailed(SteplensError):
    """The query is at fault: it is invalid, not allowed or past a limit. A source's own failure is Unavailable."""


@dataclass(slots=True)
class Table:
    columns: list[str]
    rows: list[tuple[Any, ...]]


class DataSource(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: SecretStr
    projects: list[str] | None = None
    """The projects that may use it. By default all may."""

    @model_validator(mode="before")
    @classmethod
    def _may_be_only_a_url(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value

    @field_validator("url")
    @classmethod
    def _has_a_known_scheme(cls, url: SecretStr) -> SecretStr:
        if _scheme(url) not in _SCHEMES:
            raise ValueError(f"must start with one of: {', '.join(f'{scheme}://' for scheme in _SCHEMES)}")
        return url

    @property
    def scheme(self) -> str:
        return _scheme(self.url)

    @property
    def dialect(self) -> Dialect:
        return _SCHEMES[self.scheme]

    @property
    def location(self) -> str:
        """All that follows `://`, with any password."""
        return self.url.get_secret_value().partition("://")[2]


class SqlSettings(FromEnvironment):
    data_sources: dict[str, DataSource] = Field(default_factory=dict)
    sql_timeout_seconds: float = Field(30, gt=0)
    sql_max_rows: int = Field(100_000, ge=1)
    sql_memory_mb: int = Field(1024, ge=256)


def sql_settings() -> SqlSettings:
    try:
        return SqlSettings()
    except SettingsError:
        raise InvalidInput('STEPLENS_DATA_SOURCES must be JSON, such as {"shop": "sqlite:///shop.db"}') from None
    except ValidationError as error:
        raise InvalidInput(f"The SQL settings cannot be used: {describe_problems(error.errors())}") from None


def source_for(context: Context, settings: SqlSettings) -> tuple[str, DataSource]:
    """The set's data source, else the only one, else the one that the case's `data_product_id` names."""
    project = context.evaluation_set.project
    sources = {name: s for name, s in settings.data_sources.items() if s.projects is None or project in s.projects}
    product = str(context.inputs.get("data_product_id", "")) if isinstance(context.inputs, dict) else ""
    name = context.evaluation_set.data_source or (next(iter(sources)) if len(sources) == 1 else product)
    if name in sources:
        return name, sources[name]
    if not sources:
        raise Unscorable("There is no data source to run SQL on; name one in STEPLENS_DATA_SOURCES.")
    problem = f"There is no data source named {name!r}" if name else "The set names no `data_source`"
    raise Unscorable(f"{problem}. STEPLENS_DATA_SOURCES has: {', '.join(sources)}.")


def _scheme(url: SecretStr) -> str:
    """Without the driver that SQLAlchemy's URLs add after a plus."""
    return url.get_secret_value().partition("://")[0].partition("+")[0]
