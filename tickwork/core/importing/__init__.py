"""Definitions that come from files and from crontabs."""
