"""Sessions to judge, and a judge that finds fault with marked steps."""

import re

from tests.support.model import simplest


def lookup(number, response="in stock", request="Is it in stock?", **more):
    action = {"name": "check_stock", "arguments": {"item": number}}
    return {"type": "tool_use", "input": request, "action": action, "tool_response": response, **more}


def reply(text="Yes, it is in stock.", request="Is it in stock?", **more):
    return {"type": "generation", "input": request, "output": text, **more}


def session(session_id, *interactions, **more):
    """By default two interactions, and so three calls, that no other session shares."""
    return {"session_id": session_id, "interactions": interactions or [lookup(session_id), reply()], **more}


def blaming(marker):
    """Rates the steps that hold the marker as failed, and names the first of them."""

    def respond(request):
        answer, failing = simplest(request.schema), {"evidence": [marker], "reason": "It is wrong."}
        if "label" in answer:
            before, found, _ = request.content.partition(marker)
            step = int(re.findall(r"^Step (\d+):", before, re.M)[-1]) if found else None
            return failing | {"label": "not_met", "first_failing_step": step} if found else answer
        if marker in request.content.rpartition("The step to judge")[2]:
            return {name: failing | {"label": "failed", "fault": "contradicts_request"} for name in answer}
        return answer

    return respond
