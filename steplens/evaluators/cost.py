"""The list price of model calls."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time
from functools import lru_cache

lazy import genai_prices

from steplens.schemas.session import Usage

_TIER_STEP = 4000  # providers start their long-context tiers at multiples of this
_BEDROCK_PREFIXES = ("us.", "eu.", "apac.", "global.", "anthropic.", "amazon.", "meta.")


def cost_of(calls: Iterable[Usage], day: date) -> float | None:
    """US dollars for the calls whose model has a known price; None if none has."""
    costs = []
    for call in calls:
        if rates := _rates(call.model, -(-max(call.input_tokens, 1) // _TIER_STEP) * _TIER_STEP, day):
            cached = min(call.cached_tokens, call.input_tokens)
            costs.append((call.input_tokens - cached) * rates[0] + cached * rates[1] + call.output_tokens * rates[2])
    return round(sum(costs), 10) if costs else None


@lru_cache(maxsize=4096)
def _rates(model: str, tier_tokens: int, day: date) -> tuple[float, float, float] | None:
    """Dollars per input, cached and output token. Asking the library for each call would cost more than scoring it."""
    if not model:
        return None
    name, noon = model.rpartition("/")[2], datetime.combine(day, time(12), UTC)
    provider = "aws" if name.startswith(_BEDROCK_PREFIXES) else None
    try:
        fresh, cached = (
            genai_prices.calc_price(
                genai_prices.Usage(input_tokens=tier_tokens, cache_read_tokens=read, output_tokens=tier_tokens),
                name,
                provider_id=provider,
                genai_request_timestamp=noon,
            )
            for read in (0, tier_tokens)
        )
    except LookupError, ValueError:
        return None
    return (
        float(fresh.input_price) / tier_tokens,
        float(cached.input_price) / tier_tokens,
        float(fresh.output_price) / tier_tokens,
    )
