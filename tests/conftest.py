import uuid

import pytest
from hypothesis import settings

from tests.support.server import Server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with default settings for all tests. Each keeps to its own project."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def project():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def client(server, project):
    with server.client(project) as connected:
        yield connected
