"""Tickwork: a scheduler that replaces the crontabs of a fleet."""
