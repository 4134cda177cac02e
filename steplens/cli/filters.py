"""The options that choose sessions, for every command that takes them."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from steplens.cli.shared import Version

Filters = dict[str, Any]
Source = Annotated[str | None, typer.Option(help="Whose scores: offline, judge or user. By default the best.")]
Sort = Annotated[str, typer.Option(help="started_at, score, cost, duration or tokens. A leading - reverses it.")]


def _option(kind: Any, help_text: str, *names: str) -> Any:
    return Annotated[kind | None, typer.Option(*names, help=help_text, rich_help_panel="Filters")]


_OPTIONS = {
    "version": Version,
    "environment": _option(str, "Only this environment."),
    "verdict": _option(str, "good, bad or unknown."),
    "since": _option(str, "A date or time, in UTC unless it has a zone."),
    "until": _option(str, "Up to, but not at, this date or time."),
    "property": _option(str, "The property that the score bounds apply to."),
    "min_score": _option(float, "From 0 to 1."),
    "max_score": _option(float, "From 0 to 1."),
    "tool": _option(str, "A tool that was called."),
    "fault": _option(str, "A fault code, such as unknown_tool."),
    "argument": _option(str, "The tool argument at fault."),
    "diagnosis": _option(str, "A telemetry diagnosis, such as no_session_id."),
    "metadata": _option(list[str], "key=value. Can be repeated."),
    "q": _option(str, "Text in any interaction.", "--search"),
    "source": Source,
}


def with_filters(command: Callable[..., None]) -> Callable[..., None]:
    """Put the options in place of a command's `filters`, which then gets them under the API's parameter names."""

    @wraps(command)
    def filtered(**arguments: Any) -> None:
        command(filters={name: arguments.pop(name) for name in _OPTIONS}, **arguments)

    own = [each for each in inspect.signature(command).parameters.values() if each.name != "filters"]
    keyword = inspect.Parameter.KEYWORD_ONLY
    added = [inspect.Parameter(name, keyword, default=None, annotation=option) for name, option in _OPTIONS.items()]
    filtered.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    filtered.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
    return filtered
