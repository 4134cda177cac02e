"""Import, score and export files."""

import typer

commands = typer.Typer()
