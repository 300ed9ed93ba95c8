"""A task's own delay, so that tasks with one schedule do not all start at once."""

import hashlib
from datetime import timedelta

HASH_BYTES = 8


def delay(project: str, task: str, jitter: float) -> timedelta:
    """From 0 up to `jitter` seconds. Changing this rule would move every user's start times."""
    digest = hashlib.sha256(f"{project}/{task}".encode()).digest()
    share = int.from_bytes(digest[:HASH_BYTES])
    return timedelta(milliseconds=int(jitter * 1000) * share // 256**HASH_BYTES)
