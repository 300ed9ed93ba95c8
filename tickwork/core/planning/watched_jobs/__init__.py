"""Watched jobs: turning pings, and the lack of them, into runs.

The planner never sees these tasks, and their runs never join the queue. Web nodes record pings, a
monitor records what did not come, and both hold the task's row lock.
"""
