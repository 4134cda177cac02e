"""A weather agent with two tools, which it has to call in order. Rules stand in for a model, so it needs no key.

steplens can call `answer` directly. `python agent.py [PORT]` serves it over HTTP.
"""

import sys

import uvicorn
from fastapi import FastAPI

HOME = "Lisbon"
FORECASTS = {
    "Lisbon": ("sunny", 26, "sunny", 27),
    "Oslo": ("snowy", -3, "cloudy", -1),
    "Nairobi": ("sunny", 24, "rainy", 19),
    "Lima": ("cloudy", 18, "sunny", 22),
    "Osaka": ("rainy", 14, "cloudy", 16),
    "Perth": ("sunny", 31, "windy", 25),
    "Quito": ("rainy", 12, "rainy", 11),
    "Cairo": ("sunny", 35, "windy", 33),
    "Tallinn": ("windy", 6, "snowy", 0),
    "Hanoi": ("cloudy", 29, "rainy", 27),
}


def _tool(name, description, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


TOOLS = [
    _tool("get_location", "The city that the user is in."),
    _tool(
        "get_forecast",
        "The weather forecast for a city.",
        city={"type": "string"},
        day={"type": "string", "enum": ["today", "tomorrow"]},
    ),
]


def get_location():
    return {"city": HOME}


def get_forecast(city, day):
    sky, celsius = FORECASTS[city][:2] if day == "today" else FORECASTS[city][2:]
    return {"city": city, "day": day, "sky": sky, "celsius": celsius}


def answer(inputs: dict) -> dict:
    message, calls = inputs["message"], []

    def call(tool, **args):
        calls.append({"tool_name": tool.__name__, "args": args, "result": tool(**args)})
        return calls[-1]["result"]

    city = next((name for name in FORECASTS if name in message), None) or call(get_location)["city"]
    forecast = call(get_forecast, city=city, day="tomorrow" if "tomorrow" in message else "today")
    output = "{city} is {sky} {day}, at {celsius} C.".format(**forecast)
    return {"output": output, "tool_calls": calls, "tools": TOOLS}


def careless(inputs: dict) -> dict:
    """A release with a regression: it overlooks the word "tomorrow"."""
    return answer({"message": inputs["message"].replace("tomorrow", "")})


app = FastAPI()
app.post("/")(answer)

if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]) if len(sys.argv) > 1 else 8000, log_level="warning")
