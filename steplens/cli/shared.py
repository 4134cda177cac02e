"""Options and output that the commands share."""

import re
import sys
from collections.abc import Iterable
from typing import Annotated, Any

import typer
from pydantic_core import to_json
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

lazy from steplens.sdk.client import Client

Url = Annotated[str | None, typer.Option(envvar="STEPLENS_URL", help="The server. By default http://127.0.0.1:4318.")]
Project = Annotated[str | None, typer.Option(envvar="STEPLENS_PROJECT", help="Only this project.")]
Version = Annotated[str | None, typer.Option(help="Only this version of the agent.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

# Markup is off and control characters are replaced, so that logged text cannot style or drive the terminal.
console = Console(markup=False, highlight=False, emoji=False)
errors = Console(stderr=True, markup=False, highlight=False, emoji=False)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_VERDICT_STYLES = {"good": "green", "bad": "bold red", "unknown": "yellow"}


def connect(url: str | None, project: str | None = None) -> Client:
    return Client(url, project=project)


def print_json(value: Any) -> None:
    sys.stdout.buffer.write(to_json(value, indent=2, inf_nan_mode="null") + b"\n")


def plain(text: str, most: int | None = None, style: str = "") -> Text:
    """Logged text, on one line of at most `most` characters if that is given."""
    if most:
        line = " ".join(text[: most * 4].split())
        text = line if len(line) <= most else f"{line[: most - 1]}…"
    return Text(_CONTROL.sub("\ufffd", text), style)


def verdict_text(verdict: str) -> Text:
    return Text(verdict, _VERDICT_STYLES.get(verdict, ""))


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def print_table(headers: Iterable[str], rows: Iterable[Iterable[str | Text]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*(plain(cell) if isinstance(cell, str) else cell for cell in row))
    # Piped output has no width to fit, and a folded id cannot be copied.
    (console if console.is_terminal else Console(width=10_000, highlight=False)).print(table)
