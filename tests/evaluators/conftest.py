import pytest

from steplens.evaluators.judge.client import Judge
from tests.support.loopback import Loopback, QuietHandler
from tests.support.model import Model


@pytest.fixture
def model():
    with Model() as running:
        yield running


@pytest.fixture
def judge(model):
    return Judge(model.settings())


@pytest.fixture
def web():
    """A server of the test's own, which records whether it was reached."""
    hits = []

    class Handler(QuietHandler):
        def handle(self):
            hits.append(self.client_address)

    with Loopback(Handler) as server:
        yield f"127.0.0.1:{server.port}", hits
