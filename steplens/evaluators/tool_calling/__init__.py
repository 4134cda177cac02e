"""Tool Calling: was the right tool called, with well-formed arguments that the session supports?"""

from collections.abc import Iterator

from steplens.evaluators.findings import multiply
from steplens.evaluators.tool_calling.choice import check_choice, check_opposite, check_plan
from steplens.evaluators.tool_calling.context import Context
from steplens.evaluators.tool_calling.grounding import check_direction
from steplens.evaluators.tool_calling.siblings import check_siblings
from steplens.evaluators.tool_calling.sources import Sources
from steplens.evaluators.tool_calling.structure import by_name, check_schema, unknown_tool, unparseable
from steplens.evaluators.tool_calling.toolbox import Toolbox, read_toolbox, undefined_tool
from steplens.evaluators.tool_calling.values import check_values
from steplens.schemas.scores import Score
from steplens.schemas.session import Interaction, Session

VERSION = 1

_CLEAN = "The call fits the tool's schema, and nothing speaks against the tool or its values."
_CLEAN_WITHOUT_SCHEMA = "Nothing speaks against the tool or its values. Its schema is unknown, so was not checked."
_CALL_CHECKS = (check_choice, check_opposite, check_plan, check_direction, check_siblings)


def score(session: Session) -> Iterator[Score]:
    steps, sources = session.interactions, Sources()
    toolboxes: dict[int, Toolbox] = {}
    unseen: list[Interaction] = []
    for position, step in enumerate(steps):
        # Calls of one reply are made before any of their results is known.
        if unseen and unseen[0].model_call != step.model_call:
            for earlier in unseen:
                sources.finish(earlier)
            unseen.clear()
        sources.begin(step)
        if step.type == "tool_use":
            if id(step.tools) not in toolboxes:
                toolboxes[id(step.tools)] = read_toolbox(step.tools)
            yield _score_call(steps, position, toolboxes[id(step.tools)], sources)
        unseen.append(step)


def _score_call(steps: list[Interaction], position: int, toolbox: Toolbox, sources: Sources) -> Score:
    call = steps[position]
    if not call.tool_name and not call.arguments:
        return Score(state="not_applicable", reason="No action was captured.")
    # Text in no known syntax is the log's wording, and says nothing of the call. Broken JSON is the model's.
    if not call.tool_name and isinstance(call.arguments, str) and not call.arguments.startswith(("{", "[")):
        reason = 'The action is not one call in a known syntax. Log each call as {"name", "arguments"}.'
        return Score(state="not_applicable", reason=reason)
    tool = toolbox.find(call.tool_name)
    if tool is None and toolbox.tools and call.tool_name:
        return multiply([unknown_tool(call, toolbox)], "")
    if isinstance(call.arguments, str):
        return multiply([unparseable(call)], "")
    if not isinstance(call.arguments, dict | list):
        return Score(state="not_applicable", reason="The call's arguments were not captured.")
    tool = tool or undefined_tool(call.tool_name)
    if not tool.has_schema and not call.input:
        return Score(state="not_applicable", reason="Neither the request nor the tool's definition was captured.")
    context = Context(call, by_name(call.arguments, tool), tool, toolbox, sources, steps, position)
    findings = check_schema(call, context.arguments, tool)
    if tool.kind != "internal":
        findings += check_values(context)
    findings += filter(None, (check(context) for check in _CALL_CHECKS))
    return multiply(findings, _CLEAN if tool.has_schema else _CLEAN_WITHOUT_SCHEMA)
