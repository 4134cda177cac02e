import pytest
from pydantic import ValidationError

from steplens.evaluators.judge.settings import JudgeSettings


@pytest.mark.parametrize(
    "settings", [{"filter": "enviroment=production"}, {"filter": "production"}, {"input_price": 1}, {"sample_rate": 10}]
)
def test_mistaken_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        JudgeSettings(**settings)
