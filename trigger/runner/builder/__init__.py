"""The program that builds an environment with uv or pip.

A copy of it runs as the task's user, under the task's own Python. So it imports nothing else of
Tickwork's, and needs only Python 3.8.
"""
