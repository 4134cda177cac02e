import os
import uuid

import pytest
from hypothesis import settings

from tests.support.clickhouse_front import ClickHouseFront
from tests.support.server import CLICKHOUSE_URL, DATABASE_PREFIX, Server, new_database

# A developer's own settings would point a test's store or command at real data.
for variable in [name for name in os.environ if name.startswith("STEPLENS_") and not name.startswith("STEPLENS_TEST_")]:
    del os.environ[variable]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _drop_databases():
    """Leave a ClickHouse server as it was found."""
    yield
    if CLICKHOUSE_URL:
        import clickhouse_connect

        with clickhouse_connect.get_client(dsn=CLICKHOUSE_URL, interface=CLICKHOUSE_URL.partition(":")[0]) as client:
            for (name,) in client.query("SHOW DATABASES").result_rows:
                if name.startswith(DATABASE_PREFIX):
                    client.command(f"DROP DATABASE {name}")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with default settings for all tests. Each keeps to its own project."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def clickhouse_url(tmp_path_factory):
    """A ClickHouse server, which several processes can share, this one included."""
    if CLICKHOUSE_URL:
        yield CLICKHOUSE_URL
    else:
        with ClickHouseFront(tmp_path_factory.mktemp("clickhouse")) as front:
            yield front.url


@pytest.fixture
def installation(clickhouse_url):
    """The settings for an empty database there."""
    return {"clickhouse_url": clickhouse_url, "clickhouse_database": new_database()}


@pytest.fixture
def project():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def client(server, project):
    with server.client(project) as connected:
        yield connected
