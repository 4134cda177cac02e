"""Read sessions."""

from collections.abc import Iterable, Mapping
from typing import Annotated

import typer
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from steplens.cli.filters import Filters, Sort, Source, with_filters
from steplens.cli.shared import (
    AsJson,
    Project,
    Url,
    Version,
    connect,
    console,
    figure,
    plain,
    print_json,
    print_table,
    verdict_text,
)
lazy from steplens.schemas.results import Rollup, ScoredInteraction

commands = typer.Typer()


@commands.command()
@with_filters
def sessions(
    filters: Filters,
    project: Project = None,
    sort: Sort = "-started_at",
    limit: Annotated[int, typer.Option(min=1)] = 20,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List sessions, the newest first."""
    found = list(connect(url, project).sessions(**filters, sort=sort, limit=limit))
    if as_json:
        print_json(found)
    elif found:
        _print_sessions(found)
    else:
        console.print("No sessions match.")


@commands.command()
def show(
    session: Annotated[str, typer.Argument(help="A session id.")],
    project: Project = None,
    version: Version = None,
    source: Source = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Show a session as a timeline, with scores and reasons."""
    client = connect(url, project)
    rollup = client.session(session, version=version, source=source)
    found = list(client.interactions(session_id=session, project=rollup.project, version=rollup.version, source=source))
    if as_json:
        print_json({**dict(rollup), "interactions": found})
    else:
        print_timeline(rollup, found)


@commands.command()
def doctor(project: Project = None, version: Version = None, url: Url = None, as_json: AsJson = False) -> None:
    """Say what in the telemetry limits scoring, and what to change."""
    client = connect(url, project)
    total = sum(group.sessions for group in client.stats(group_by="all", version=version))
    found = client.diagnoses(version=version)
    if as_json:
        return print_json({"sessions": total, "diagnoses": found})
    if not total:
        console.print(f"No sessions have arrived. Point an OTLP exporter at {client.url}.")
    elif not found:
        console.print(f"The telemetry of all {total} sessions has what scoring needs.")
    for each in found:
        console.print(plain(f"{each.diagnosis.code}: {each.sessions} of {total} sessions", style="bold"))
        console.print(
            _labelled({"problem": each.diagnosis.problem, "fix": each.diagnosis.fix, "example": each.example})
        )
    return None


def _print_sessions(rollups: Iterable[Rollup]) -> None:
    print_table(
        ["session", "version", "started (UTC)", "verdict", "score", "steps", "faults"],
        (
            [
                each.session_id,
                each.version,
                f"{each.started_at:%Y-%m-%d %H:%M}",
                verdict_text(each.verdict),
                figure(each.score),
                str(each.interaction_count),
                ", ".join(each.faults),
            ]
            for each in rollups
        ),
    )


def print_timeline(rollup: Rollup, interactions: Iterable[ScoredInteraction]) -> None:
    console.print(plain(rollup.session_id, style="bold"), verdict_text(rollup.verdict), figure(rollup.score))
    cost = "" if rollup.cost is None else f"${rollup.cost:.4f}"
    tokens = f"{rollup.input_tokens:,} tokens in, {rollup.output_tokens:,} out"
    facts = (rollup.project, rollup.version, f"{rollup.started_at:%Y-%m-%d %H:%M} UTC", tokens, cost)
    console.print(plain(" · ".join(filter(None, facts)), style="dim"), plain(rollup.reason), sep="\n")
    for diagnosis in rollup.diagnoses:
        console.print(plain(f"{diagnosis.problem} {diagnosis.fix}", style="yellow"))
    turn = None
    for each in interactions:
        if each.turn != turn and each.input:
            console.print(Text("\nUser: ", "bold cyan") + plain(each.input, 600))
        turn = each.turn
        title = f"\n{each.position + 1}. {'Tool Use' if each.type == 'tool_use' else 'Generation'}"
        mark = Text("← first failure" if each.id == rollup.first_failure else "", "red")
        console.print(
            plain(f"{title} ({each.agent})" if each.agent else title, style="bold"), verdict_text(each.verdict), mark
        )
        console.print(_labelled(_details(each)))


def _details(interaction: ScoredInteraction) -> dict[str, str | None]:
    details = {
        "plan" if interaction.type == "tool_use" else "reply": interaction.output,
        "action": interaction.action,
        "error" if interaction.error else "response": interaction.tool_response,
        **{f"step {step.name}": step.value for step in interaction.steps},
    }
    for name, score in interaction.scores.items():
        value = score.state if score.value is None else figure(score.value)
        details[name] = f"{value} {f'[{score.fault}] ' if score.fault else ''}{score.reason}"
    return details


def _labelled(texts: Mapping[str, str | None]) -> Padding:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in texts.items():
        if text:
            grid.add_row(plain(label, 30, "dim"), plain(text, 600))
    return Padding.indent(grid, 3)
