"""The commands that run a role, or work on this machine's database."""
