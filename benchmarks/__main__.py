"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all of them. Nothing else should be running."""

import sys

from benchmarks import evaluation_runs, files, interfaces, masking, pages, peers, scale, scheduler, scoring

BENCHMARKS = {
    "peers": peers.main,
    "interfaces": interfaces.main,
    "files": files.main,
    "scoring": scoring.main,
    "stages": scheduler.main,
    "masking": masking.main,
    "runs": evaluation_runs.main,
    "pages": pages.main,
    "memory": scale.memory,
    "growth": scale.main,
}

if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
    sys.exit(f"unknown: {', '.join(unknown)}. Choose from {', '.join(BENCHMARKS)}.")
for name in sys.argv[1:] or BENCHMARKS:
    BENCHMARKS[name]()
