"""What tasks use: scripts, secrets, calendars and locks."""
