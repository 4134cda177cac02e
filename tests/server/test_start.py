import subprocess
import sys

import pytest

from tests.support.server import Server

_STORING = """
import sys
from steplens.storage.drivers import load_drivers_lean
load_drivers_lean(is_embedded=True)

import steplens.server.listening
from steplens.schemas.records import Record
from steplens.settings import Settings
from steplens.storage.store import Store

store = Store(Settings(data=sys.argv[1], clickhouse_url=None))
store.records.append([Record("shop", "refresh", "one", b"")])
assert store.statistics.status().pending == 1
store.close()
print(*sorted({"pandas", "pyarrow", "numpy", "scipy", "openai", "httpx", "jinja2"} & sys.modules.keys()))

import pyarrow  # a plug-in still can
"""


def test_the_server_stores_without_loading_heavy_libraries(tmp_path):
    run = subprocess.run([sys.executable, "-c", _STORING, tmp_path], capture_output=True, text=True, check=True)
    assert run.stdout.split() == []


def test_a_wrong_setting_for_background_work_is_named_without_a_traceback(tmp_path):
    server = Server(tmp_path, alert_webhook_url="hush")
    with pytest.raises(RuntimeError, match="error: STEPLENS_ALERT_WEBHOOK_URL") as refusal:
        server.start()
    assert server.process.returncode == 2
    assert not any(word in str(refusal.value) for word in ("Traceback", "hush"))
