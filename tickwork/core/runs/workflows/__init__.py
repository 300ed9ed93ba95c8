"""Runs that have children, or that wait for other runs."""
