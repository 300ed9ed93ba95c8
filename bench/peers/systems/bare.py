"""A bare `posix_spawn` loop, in a Python process of its own."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from bench.peers.job import SLOTS, Job
from bench.peers.processes import PROGRAMS, Client, families


class BareLoop:
    name = "Bare loop"

    def __init__(self, loop: Client) -> None:
        self._loop = loop

    def burst(self, job: Job, runs: int) -> None:
        self._loop.call("run", job.command, runs, min(SLOTS, runs))

    mixed_burst = burst

    def herd(self, job: Job, schedules: int) -> int:
        due = int(time.time()) + 1
        self._loop.call("run", job.command, schedules, min(SLOTS, schedules), due)
        return due

    def kicker(self, job: Job) -> Callable[[], int]:
        return lambda: self._loop.call("run", job.command, 1, 1)

    def chain(self, job: Job, steps: int) -> None:
        self._loop.call("run", job.command, steps, 1)

    def settle(self) -> None:
        """A call returns only when its last process has ended."""

    def processes(self) -> set[psutil.Process]:
        return families([self._loop.process.pid])


@contextmanager
def running(folder: Path) -> Iterator[BareLoop]:
    with Client([sys.executable, PROGRAMS / "bare_loop.py"], folder / "bare.log", {}) as loop:
        yield BareLoop(loop)
