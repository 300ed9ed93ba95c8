"""Definitions that are kept in files: applying, exporting, and how they drift."""
