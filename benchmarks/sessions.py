"""Sessions to log as JSON, made of the demo agent's conversations."""

from itertools import count
from typing import Any

from steplens.demo.agent import SYSTEM_PROMPT, TOOLS, Conversation


def support_session(number: int, length: int = 3) -> dict[str, Any]:
    """A session of `length` interactions. Its text is English, with the demo's faults."""
    interactions: list[dict[str, Any]] = []
    version, cases = f"v{1 + number % 2}", count(number * 10_007)
    while len(interactions) < length:
        for turn in Conversation(next(cases), version).turns:
            calls = [
                {
                    "output": call.plan,
                    "action": {"name": call.tool, "arguments": call.arguments},
                    "tool_response": call.result,
                }
                for call in turn.calls
            ]
            interactions += [{"type": "tool_use", "input": turn.request, **call} for call in calls]
            interactions.append({"type": "generation", "output": turn.reply, "full_prompt": SYSTEM_PROMPT})
    return {"session_id": f"s{number}", "version": version, "tools": TOOLS, "interactions": interactions[:length]}
