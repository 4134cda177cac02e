"""The LLM judge: its client and budget, its rubrics and prompts, and the checks on what it says."""
