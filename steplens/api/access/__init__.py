"""Who may do what: API keys, roles, and the check before every request."""
