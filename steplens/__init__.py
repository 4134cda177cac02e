"""Find the step at which an agent session went wrong."""
