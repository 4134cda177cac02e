"""Run evaluation sets and compare releases."""

import typer

commands = typer.Typer()
