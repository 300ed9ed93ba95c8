"""Listing and showing runs, and their logs."""
