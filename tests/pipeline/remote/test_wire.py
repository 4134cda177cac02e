from steplens.pipeline.derive import Job
from steplens.pipeline.remote.wire import read_job, read_rows, write_job, write_rows
from steplens.schemas.records import Record
from steplens.schemas.scores import ScoringRules
from steplens.storage.rows import Placement, Rows


def test_jobs_and_rows_cross_the_broker_unchanged():
    job = Job([[Record("prøject", "spans", "ab", bytes(range(256)), 3, 2**63)]], {"p": ScoringRules()}, 2**62 + 1)
    rows = [Rows(1, [Placement("p", "é", "", -(2**62) - 1, "offline", 2)], bytearray(b"{}\n"), bytearray(b"\xff"))]
    assert (read_job(write_job(job)), read_rows(write_rows(rows))) == (job, rows)
    assert type(read_rows(write_rows(rows))[0].placements[0]) is Placement
