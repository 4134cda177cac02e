import os
import subprocess
import sys

import pytest

_ON_ONE_CORE = """
import os
from steplens.pipeline.processes import usable_cores
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print(usable_cores())
"""


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="cores cannot be withheld here")
def test_cores_that_the_process_may_not_use_get_no_scoring_process():
    assert subprocess.check_output([sys.executable, "-c", _ON_ONE_CORE], text=True).strip() == "1"
