"""Wording alerts and sending them to their channels."""
