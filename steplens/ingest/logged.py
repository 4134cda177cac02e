"""Builds a session from what was logged as JSON."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from steplens.ingest.actions import format_action, parse_action, parse_arguments
from steplens.ingest.chat import split_chat
from steplens.ingest.merging import merge_interactions, merge_messages
from steplens.ingest.messages import read_message
from steplens.ingest.prompt_tools import tools_in_prompt
from steplens.ingest.tool_errors import looks_like_error
from steplens.ingest.tools import read_tools
from steplens.schemas.jsontext import as_text
from steplens.schemas.logged import LoggedAction, LoggedInteraction, LoggedSession
from steplens.schemas.scores import Score
from steplens.schemas.session import Diagnosis, Interaction, Session, Step, Tool, Usage
from steplens.schemas.times import to_ns

_PLACEHOLDERS = {"no additional planning was provided", "no action was taken", "no information was returned"}
_NO_TOOLS = Diagnosis(
    "no_tool_definitions",
    "No tool definitions were logged, so tool names and arguments cannot be checked against them.",
    "Send `tools` with the session, or list the tools in `full_prompt`.",
)


def assemble_logged(parts: Sequence[LoggedSession]) -> Session:
    """Join the parts of one session, given in order of arrival. Times are 0 when none was logged."""
    latest: dict[str, Any] = {name: value for part in parts for name, value in part if value is not None}
    tools = list({tool.name: tool for part in parts for tool in read_tools(part.tools)}.values())
    chat, closing_input = split_chat(map(read_message, merge_messages(parts)), tools)
    logged = [_interaction(name, item) for name, item in merge_interactions(parts).items()]
    if all(interaction.start_ns for interaction in logged):
        logged.sort(key=lambda interaction: interaction.start_ns or 0)
    _continue_from(chat[-1] if chat else None, logged)
    interactions = chat + logged
    _offer_tools(interactions, tools)
    times = [_ns(moment) for part in parts for moment in (part.started_at, part.ended_at)]
    times += [time for interaction in logged for time in (interaction.start_ns, interaction.end_ns)]
    lacks_tools = any(interaction.tool_name and not interaction.tools for interaction in interactions)
    return Session(
        session_id=latest["session_id"],
        version=latest.get("version", ""),
        environment=latest.get("environment", ""),
        metadata={key: value for part in parts for key, value in (part.metadata or {}).items()},
        interactions=interactions,
        closing_input=closing_input,
        usage=_usage(interactions, latest),
        start_ns=min(filter(None, times), default=0),
        end_ns=max(filter(None, times), default=0),
        diagnoses=[_NO_TOOLS] if lacks_tools else [],
        annotation=latest.get("annotation"),
    )


def _interaction(interaction_id: str, logged: LoggedInteraction) -> Interaction:
    history = logged.history if isinstance(logged.history, list) else [logged.history]
    interaction = Interaction(
        type=logged.type,
        id=interaction_id,
        input=logged.input or "",
        output=unless_placeholder(logged.output) or "",
        full_prompt=logged.full_prompt or "",
        history="\n".join(map(as_text, history)),
        steps=[Step(step.name, step.value) for step in logged.steps or ()],
        agent=logged.agent or "",
        model=logged.model or "",
        input_tokens=logged.input_tokens,
        output_tokens=logged.output_tokens,
        start_ns=_ns(logged.started_at),
        end_ns=_ns(logged.ended_at),
        metadata=logged.metadata,
        annotation=logged.annotation,
        logged_scores={name: Score(value, source="user") for name, value in (logged.scores or {}).items()},
    )
    if logged.type == "tool_use":
        _add_call(interaction, logged)
    return interaction


def _add_call(interaction: Interaction, logged: LoggedInteraction) -> None:
    if isinstance(logged.action, LoggedAction):
        interaction.tool_name, interaction.arguments = logged.action.name, parse_arguments(logged.action.arguments)
        interaction.action = format_action(interaction.tool_name, interaction.arguments)
    elif action := unless_placeholder(logged.action):
        call = parse_action(action)
        interaction.action, interaction.tool_name, interaction.arguments = action, call.name, call.arguments
    interaction.tool_response = unless_placeholder(logged.tool_response)
    result = interaction.tool_response or ""
    interaction.error = looks_like_error(result, interaction.tool_name) if logged.error is None else logged.error


def _continue_from(previous: Interaction | None, interactions: list[Interaction]) -> None:
    """Number turns and model calls. An input that is left out is the one before it."""
    for interaction in interactions:
        if previous:
            starts_turn = bool(interaction.input) and (
                interaction.input != previous.input or previous.type == "generation"
            )
            interaction.input = interaction.input or previous.input
            interaction.turn, interaction.model_call = previous.turn + starts_turn, previous.model_call + 1
        else:
            interaction.turn = interaction.model_call = 1
        previous = interaction


def _offer_tools(interactions: list[Interaction], declared: Sequence[Tool]) -> None:
    """Declared tools hold throughout; tools that a prompt lists hold until another prompt lists others."""
    offered = declared
    for interaction in interactions:
        if not declared and interaction.full_prompt:
            offered = tools_in_prompt(interaction.full_prompt) or offered
        interaction.tools = offered


def _usage(interactions: list[Interaction], session: dict[str, Any]) -> list[Usage]:
    model = session.get("model", "")
    calls = [Usage(i.model or model, i.input_tokens or 0, i.output_tokens or 0) for i in interactions]
    total = Usage(model, session.get("input_tokens", 0), session.get("output_tokens", 0))
    return [usage for usage in calls if _is_counted(usage)] or [usage for usage in [total] if _is_counted(usage)]


def _is_counted(usage: Usage) -> bool:
    return bool(usage.input_tokens or usage.output_tokens)


def unless_placeholder(text: str | None) -> str | None:
    """None for a sentence that only says that there is nothing, such as "No action was taken"."""
    return None if text and len(text) < 50 and text.strip(' \n."“”').lower() in _PLACEHOLDERS else text


def _ns(moment: datetime | None) -> int | None:
    return to_ns(moment) if moment else None
