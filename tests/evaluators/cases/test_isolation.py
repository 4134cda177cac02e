import os
import time

import pytest

from steplens.evaluators.cases.isolation import LimitExceeded, isolated
from steplens.schemas.errors import Unavailable


def test_a_process_is_used_again():
    pids = {isolated(os.getpid, seconds=30, megabytes=512) for _ in range(3)}
    assert len(pids) == 1 and os.getpid() not in pids


def test_limits_end_the_work_and_the_next_call_still_runs():
    with pytest.raises(LimitExceeded, match="stopped after"):
        isolated(time.sleep, 60, seconds=0.1, megabytes=512)
    with pytest.raises(LimitExceeded, match="512 MB"):
        isolated(bytearray, 2**30, seconds=30, megabytes=512)
    assert isolated(bytearray, 2, seconds=30, megabytes=512) == b"\0\0"


def test_any_other_failure_is_not_blamed_on_the_work():
    with pytest.raises(Unavailable, match="ValueError"):
        isolated(int, "x", seconds=30, megabytes=512)
