"""What to read. The API, the UI, the CLI and the SDK all ask in these terms."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from steplens.schemas.logged import Name, Strict, Time
from steplens.schemas.scores import Fraction, Source, Verdict
from steplens.schemas.session import InteractionType

MAX_PAGE = 1000

SessionSort = Literal[
    "-started_at", "started_at", "score", "-score", "cost", "-cost", "duration", "-duration",
    "tokens", "-tokens", "interaction_count", "-interaction_count",
]  # fmt: skip
InteractionSort = Literal["position", "started_at", "-started_at", "score", "-score", "duration", "-duration"]
Grouping = Literal["all", "hour", "day", "week", "month", "version", "environment", "project"]
MetadataPair = Annotated[str, Field(pattern=r"^[^=:]+[=:]", max_length=4096)]


def split_pair(pair: str) -> tuple[str, str, str]:
    """The key, the sign and the value of a MetadataPair."""
    return pair.partition("=" if "=" in pair else ":")


class Filter(Strict):
    project: Name | None = Field(None, description="All projects when absent.")
    session_id: Name | None = None
    version: Name | None = None
    environment: Name | None = None
    since: Time | None = Field(None, description="Sessions that started at or after this time.")
    until: Time | None = Field(None, description="Sessions that started before this time.")
    verdict: Verdict | None = None
    property: Name | None = Field(None, description="The property that `min_score` and `max_score` apply to.")
    min_score: Fraction | None = None
    max_score: Fraction | None = None
    tool: Name | None = None
    fault: Name | None = None
    argument: Name | None = Field(None, description="The tool argument at fault.")
    diagnosis: Name | None = Field(None, description="A telemetry diagnosis code, such as `no_session_id`.")
    metadata: list[MetadataPair] = Field([], max_length=20, description="`key=value` pairs of session metadata.")
    q: Name | None = Field(None, description="Text in an input, output, action or tool response, in any letter case.")
    source: Source | None = Field(None, description="Whose scores. Lists default to the best, statistics to offline.")


class Paging(Strict):
    limit: int = Field(100, ge=1, le=MAX_PAGE)
    cursor: str | None = Field(None, max_length=20_000)


class SessionQuery(Filter, Paging):
    sort: SessionSort = "-started_at"


class InteractionQuery(Filter, Paging):
    sort: InteractionSort = Field("position", description="`position` is the newest session first, each in order.")
    type: InteractionType | None = None
    id: Name | None = None
    from_position: int | None = Field(None, ge=0, lt=2**32)
    expand: bool = Field(False, description="Add `full_prompt` and `history`, and give long texts whole.")

    @model_validator(mode="after")
    def _expands_one_session(self) -> Self:
        if self.expand and self.session_id is None:
            raise ValueError("`expand` needs a `session_id`")
        return self


class StatsQuery(Filter):
    group_by: Grouping = "day"


class SpanQuery(Paging):
    session_id: Name
    project: Name | None = None
    version: Name | None = None
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,9}$")
