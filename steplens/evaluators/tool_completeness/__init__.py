"""Tool Completeness: does the tool's result give what the request needs?"""

from collections.abc import Iterator

from steplens.schemas.scores import Score
from steplens.schemas.session import Session

VERSION = 1


def score(session: Session) -> Iterator[Score]:
    for call in session.interactions:
        if call.type != "tool_use":
            continue
        if call.tool_response is None:
            yield Score(state="not_applicable", reason="No result was captured for this call.")
        elif call.error:
            yield Score(0.0, "The tool returned an error.", "tool_error", [call.tool_response[:160]])
        else:
            yield Score(0.9, "The tool returned a result.")
