"""The events that nodes report: files that have come, and boots."""
