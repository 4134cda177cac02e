"""Runs the command line in this process."""

from typer.testing import CliRunner

from steplens.cli.main import app


def run_command(*arguments, status=0, input=None, **settings):
    """Asserts the exit status. Other keyword arguments are settings: `url=...` sets STEPLENS_URL."""
    environment = {"COLUMNS": "200"} | {f"STEPLENS_{name.upper()}": value for name, value in settings.items()}
    result = CliRunner().invoke(app, list(map(str, arguments)), input, environment, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result
