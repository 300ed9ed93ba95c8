"""The `tickwork` command."""
