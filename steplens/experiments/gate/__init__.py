"""The release gate: is the candidate worse than the baseline, beyond what noise explains?"""

from steplens.experiments.gate.render import as_junit, as_markdown
from steplens.experiments.gate.runs import compare_runs, read_report
from steplens.experiments.gate.versions import compare_versions

__all__ = ["as_junit", "as_markdown", "compare_runs", "compare_versions", "read_report"]
