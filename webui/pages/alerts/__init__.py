"""Alerts, silences and channels."""
