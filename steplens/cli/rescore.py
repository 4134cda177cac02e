"""Score stored sessions again."""

import typer

commands = typer.Typer()
