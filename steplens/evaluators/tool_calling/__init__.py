"""Tool Calling: was the right tool called, with well-formed arguments that the session supports?"""

from collections.abc import Iterator

from steplens.schemas.scores import Score
from steplens.schemas.session import Session

VERSION = 1


def score(session: Session) -> Iterator[Score]:
    for call in session.interactions:
        if call.type != "tool_use":
            continue
        if call.tools and all(tool.name != call.tool_name for tool in call.tools):
            yield Score(0.0, f"`{call.tool_name}` is not among the tools on offer.", "unknown_tool", [call.tool_name])
        elif isinstance(call.arguments, str):
            yield Score(0.0, "The arguments do not parse.", "unparseable_arguments", [call.arguments[:160]])
        else:
            yield Score(0.9, "The call is well formed.")
