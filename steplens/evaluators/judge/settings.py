"""The judge's settings. Each is also a `STEPLENS_JUDGE_*` environment variable."""

from typing import Any, Literal, Self
from urllib.parse import parse_qs

from pydantic import Field, HttpUrl, SecretStr, ValidationError, model_validator
from pydantic_settings import SettingsConfigDict

from steplens.schemas.errors import describe_problems
from steplens.schemas.filters import Filter
from steplens.schemas.scores import Fraction
from steplens.settings import FromEnvironment

Period = Literal["day", "month", "total"]


class JudgeSettings(FromEnvironment):
    model_config = SettingsConfigDict(env_prefix="STEPLENS_JUDGE_")

    model: str | None = None
    """The judge runs only when this is set."""
    base_url: HttpUrl = HttpUrl("https://api.openai.com/v1")
    api_key: SecretStr | None = None
    concurrency: int = Field(4, ge=1, le=256)
    timeout_seconds: float = Field(120, gt=0)
    context_tokens: int = Field(32_000, ge=4000)
    """The most that a prompt and its reply may take together."""
    reply_tokens: int = Field(2000, ge=100)

    budget_usd: float = Field(5, ge=0)
    budget_calls: int = Field(5000, ge=0)
    budget_tokens: int = Field(20_000_000, ge=0)
    budget_period: Period = "day"
    input_price: float | None = Field(None, ge=0)
    """US dollars for a million tokens, in place of the list price."""
    output_price: float | None = Field(None, ge=0)

    automatic: bool = True
    """Whether new sessions are judged without being asked for."""
    quiet_seconds: float = Field(15, ge=0, le=10**7)
    sample_rate: Fraction = 1
    filter: str = ""
    """A query string as for `GET /v1/sessions`, which offline rollups have to match."""
    evaluation_runs: bool = False
    """Whether it takes the sessions of evaluation runs, which would use up the budget that their scorers need."""
    only_uncertain: bool = False
    uncertain_margin: float = Field(0.3, gt=0, le=0.5)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("set both STEPLENS_JUDGE_INPUT_PRICE and STEPLENS_JUDGE_OUTPUT_PRICE, or neither")
        if self.reply_tokens > self.context_tokens // 2:
            raise ValueError("STEPLENS_JUDGE_REPLY_TOKENS can be at most half of STEPLENS_JUDGE_CONTEXT_TOKENS")
        try:
            self.wanted()
        except ValueError as error:
            problem = describe_problems(error.errors()) if isinstance(error, ValidationError) else error
            raise ValueError(f"STEPLENS_JUDGE_FILTER: {problem}") from None
        return self

    def wanted(self) -> Filter:
        fields: dict[str, Any] = {"source": "offline"}
        for name, values in parse_qs(self.filter, strict_parsing=True, keep_blank_values=True).items():
            if len(values) > 1 and name != "metadata":
                raise ValueError(f"`{name}` is given more than once")
            fields.setdefault(name, values if name == "metadata" else values[0])
        return Filter(**fields)
