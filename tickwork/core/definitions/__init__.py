"""Saving tasks, scripts, calendars and secrets."""
