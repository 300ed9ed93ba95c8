"""Keeping tasks from each other and from Tickwork: users and confinement."""
