"""Turning due times into runs."""
