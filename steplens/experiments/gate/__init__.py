"""The release gate: is the candidate worse than the baseline, beyond what noise explains?"""
