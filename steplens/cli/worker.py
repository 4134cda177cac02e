"""Score on another machine."""

import typer

commands = typer.Typer()
