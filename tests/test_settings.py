import pytest
from pydantic import ValidationError

from steplens.settings import Settings


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"clickhouse_url": "clickhouse://me:hush@127.0.0.1:9000"}, "must look like http"),
        ({"clickhouse_url": "http://me:hush@127.0.0.1/other"}, "STEPLENS_CLICKHOUSE_DATABASE"),
        ({"clickhouse_url": "http://me:hush@127.0.0.1", "clickhouse_cluster": "main"}, "STEPLENS_REDIS_URL"),
        ({"clickhouse_database": "a`; DROP"}, "STEPLENS_CLICKHOUSE_DATABASE: .*pattern"),
        ({"redis_url": "http://:hush@127.0.0.1"}, "must look like redis"),
    ],
)
def test_settings_that_cannot_work_are_refused_without_their_secrets(given, message):
    with pytest.raises(ValidationError, match=message) as refusal:
        Settings(**given)
    assert "hush" not in str(refusal.value)


def test_a_log_level_is_read_in_any_case(monkeypatch):
    monkeypatch.setenv("STEPLENS_LOG_LEVEL", "WARNING")
    assert Settings().log_level == "warning"
