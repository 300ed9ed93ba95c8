"""Keeping the values of secrets out of what a task reports."""
