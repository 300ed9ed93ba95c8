"""Settings: projects, users, members, tokens, usage and the audit log."""
