"""Request bodies for the OpenAPI document. The tests send each of them."""

from typing import Any

_FORECAST = {
    "name": "get_forecast",
    "description": "The weather forecast for a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}
_QUESTION, _RESULT, _REPLY = "What is the weather in Oslo?", "Oslo: snow, -3 C", "It is snowing in Oslo, at -3 C."

SESSIONS: dict[str, Any] = {
    "interactions": {
        "summary": "Tool Use and Generation interactions",
        "value": {
            "session_id": "weather-1",
            "version": "v1",
            "interactions": [
                {
                    "type": "tool_use",
                    "input": _QUESTION,
                    "full_prompt": "Tools:\n- get_forecast(city: str): The weather forecast for a city.",
                    "output": "I will look up the forecast.",
                    "action": 'get_forecast(city="Oslo")',
                    "tool_response": _RESULT,
                },
                {"type": "generation", "input": _QUESTION, "output": _REPLY},
            ],
        },
    },
    "messages": {
        "summary": "An OpenAI chat transcript",
        "value": {
            "session_id": "weather-2",
            "tools": [{"type": "function", "function": _FORECAST}],
            "messages": [
                {"role": "user", "content": _QUESTION},
                {
                    "role": "assistant",
                    "tool_calls": [
                        {
                            "id": "call_1",
                            "type": "function",
                            "function": {"name": "get_forecast", "arguments": '{"city": "Oslo"}'},
                        }
                    ],
                },
                {"role": "tool", "tool_call_id": "call_1", "content": _RESULT},
                {"role": "assistant", "content": _REPLY},
            ],
        },
    },
}
