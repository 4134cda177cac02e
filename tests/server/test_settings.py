import pytest

from tests.support.server import Server


def test_a_wrong_setting_for_background_work_is_named_without_a_traceback(tmp_path):
    server = Server(tmp_path, alert_webhook_url="hush")
    with pytest.raises(RuntimeError, match="error: webhook_url") as refusal:
        server.start()
    assert server.process.returncode == 2
    assert not any(word in str(refusal.value) for word in ("Traceback", "hush"))
