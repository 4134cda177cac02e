"""Logs two sessions with the SDK and prints their verdicts. Start `steplens serve` first.

A few lines stand in for the model, so no key is needed.
"""

from typing import Literal

import steplens

FORECASTS = {"Oslo": {"sky": "snow", "celsius": -3}}


@steplens.tool
def get_forecast(city: str, day: Literal["today", "tomorrow"] = "today") -> dict[str, object]:
    """Get the weather forecast for a city.

    Args:
        city: The city's name in English.
    """
    return {"city": city, "day": day, **FORECASTS[city]}


def answer(question: str) -> str:
    with steplens.session(input=question, version="v1", tools=[get_forecast]) as session:
        city = question.rstrip("?").split()[-1]
        session.step("city", city)
        session.plan(f"I will look up the forecast for {city}.")
        try:
            forecast = get_forecast(city)
            session.generation(f"{city} has {forecast['sky']} today, at {forecast['celsius']} C.")
        except KeyError:
            session.generation(f"It is 25 C and sunny in {city}.")  # made up, which steplens should notice
    return session.id


if __name__ == "__main__":
    ids = [answer(f"What is the weather in {city}?") for city in ("Oslo", "Lima")]
    steplens.flush()
    with steplens.Client() as client:
        client.wait_until_scored()
        for rollup in map(client.session, ids):
            print(f"{rollup.verdict}: {rollup.input} {rollup.reason}")
