"""The `steplens` command."""
