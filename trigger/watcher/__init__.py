"""The process that watches for one task's files, as that task's user."""
