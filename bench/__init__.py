"""Benchmarks and long runs. See README.md beside this file."""
