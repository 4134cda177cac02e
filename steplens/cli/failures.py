"""What to fix first."""

import typer

commands = typer.Typer()
