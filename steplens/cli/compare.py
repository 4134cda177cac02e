"""Compare two runs or two versions."""

import typer

commands = typer.Typer()
