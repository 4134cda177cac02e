import pytest

from steplens.schemas.errors import InvalidInput
from steplens.server.variables import refuse_misspelt
from tests.support.server import OPERATOR, Server


def test_a_misspelt_setting_stops_the_start(tmp_path):
    with pytest.raises(RuntimeError, match=r"STEPLENS_OPERATER_KEY .* did you mean STEPLENS_OPERATOR_KEY"):
        Server(tmp_path, operater_key=OPERATOR).start()


@pytest.mark.parametrize(
    ("given", "meant"),
    [("MASK_PATTERN", "MASK_PATTERNS"), ("REDIS_URI", "REDIS_URL"), ("judge_modle", "JUDGE_MODEL")],
)
def test_only_the_near_miss_among_other_variables_is_named(given, meant):
    others = [
        "URL",
        "PROJECT",
        "API_KEY",
        "SERVICE_HOST",
        "PORT_4318_TCP",
        "TEST_CLICKHOUSE_URL",
        "OLD_OPERATOR_KEY",
        "HOST",
    ]
    variables = ["PATH", *(f"STEPLENS_{name}" for name in others)]
    refuse_misspelt([*variables, f"STEPLENS_{meant}"])
    with pytest.raises(InvalidInput, match=f"{given.upper()} is not a setting; did you mean STEPLENS_{meant}"):
        refuse_misspelt([*variables, f"STEPLENS_{given}"])
