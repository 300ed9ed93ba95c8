"""The limit: starts processes, and records nothing."""

import os
import time

from calls import serve

ENV = {"PATH": os.defpath}


def run(command: str, count: int, slots: int, not_before: int = 0) -> int:
    """Return the time at which it began."""
    if not_before:
        time.sleep(max(0, not_before - time.time()))
    began = time.time_ns()
    for started in range(count + slots):
        if started >= slots:
            os.wait()
        if started < count:
            os.posix_spawn("/bin/sh", ["sh", "-c", command], ENV)
    return began


if __name__ == "__main__":
    serve(run)
