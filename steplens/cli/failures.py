"""What to fix first."""

from typing import Annotated

import typer

from steplens.cli.filters import Filters, with_filters
from steplens.cli.shared import AsJson, Project, Url, connect, console, plain, print_json, print_table
lazy from steplens.schemas.failures import FailureGroup
lazy from steplens.schemas.results import Page

commands = typer.Typer()


@commands.command()
@with_filters
def failures(
    filters: Filters,
    project: Project = None,
    limit: Annotated[int, typer.Option(min=1)] = 20,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Group bad steps by cause. The cause that hurt the most sessions comes first."""
    groups = list(connect(url, project).pages(Page[FailureGroup], "/v1/failures", limit=limit, **filters))
    if as_json:
        print_json(groups)
    elif not groups:
        console.print("No bad steps match.")
    else:
        print_table(
            ["fault", "tool", "argument", "sessions", "ended bad", "first in", "last seen", "example"],
            (
                [
                    *(plain(name, 60) for name in (group.fault, group.tool, group.argument)),
                    f"{group.sessions:,}",
                    f"{group.bad_sessions:,}",
                    group.first_version,
                    f"{group.last_seen:%Y-%m-%d}",
                    "".join(f"{each.session_id}, step {each.position + 1}" for each in group.examples[:1]),
                ]
                for group in groups
            ),
        )
