import pytest

from steplens.evaluators.judge.client import Judge
from tests.support.model import Model


@pytest.fixture
def model():
    with Model() as running:
        yield running


@pytest.fixture
def judge(model):
    return Judge(model.settings())
