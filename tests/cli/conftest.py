from functools import partial

import pytest

from tests.cli.commands import run_command


@pytest.fixture
def steplens(server, project):
    """Runs a command on the test's own project."""
    return partial(run_command, url=server.url, project=project)
