"""Keeping history within each project's terms. `sweeping` is the way in."""
