"""Gathers the commands. Their imports are lazy, so that none waits for what only another needs."""

from typing import Any

import typer
from pydantic import ValidationError
from typer.core import TyperGroup

from steplens.cli import calibrate, compare, data, evaluations, failures, files, keys, rescore, serve, sessions, worker
from steplens.cli.shared import errors, plain
from steplens.schemas.errors import SteplensError, describe_problems

ERROR_EXIT = 2


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (SteplensError, ValidationError) as error:
            message = describe_problems(error.errors()) if isinstance(error, ValidationError) else str(error)
            errors.print(plain(f"error: {message}"), soft_wrap=True)
            raise typer.Exit(ERROR_EXIT) from None


app = typer.Typer(
    cls=_Commands,
    help="Find the step at which an agent session went wrong, and whether the next release is better.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (serve, worker, sessions, failures, files, rescore, calibrate, evaluations, compare, keys, data):
    app.add_typer(module.commands)
