"""Starting a peer's processes, and reading what processes cost."""

import ctypes
import json
import os
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Self

import psutil

from bench.peers.job import NoFigure

PROGRAMS = Path(__file__).with_name("programs")


class Service:
    """A process with a log. On exit it is killed, with all that it started."""

    def __init__(self, command: Sequence[object], log: Path, env: Mapping[str, str]) -> None:
        self.log = log
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                env=env,
                cwd=log.parent,
                stdin=subprocess.PIPE,
                stdout=self._stdout(output),
                stderr=output,
                text=True,
                start_new_session=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()

    def kill(self) -> None:
        if self.process.poll() is None:
            members = families([self.process.pid])
            self.process.kill()  # First, or it would replace the others.
            for member in members:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        self.process.communicate()

    def has_said(self, text: str) -> bool:
        self.require_alive()
        return text in self.log.read_text()

    def require_alive(self) -> None:
        if self.process.poll() is not None:
            raise self._failure()

    def await_success(self) -> None:
        if self.process.wait():
            raise self._failure()

    def _failure(self) -> NoFigure:
        tail = self.log.read_text(errors="replace")[-3000:]
        return NoFigure(f"{self.log.stem} exited with status {self.process.returncode}:\n{tail}")

    def _stdout(self, log: IO[bytes]) -> IO[bytes] | int:
        return log


class Client(Service):
    """A program whose functions can be called: the other end is `programs/calls.py`."""

    def call(self, function: str, *arguments: object) -> Any:
        self.require_alive()
        print(json.dumps([function, arguments]), file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline()):
            self.process.wait()
            self.require_alive()
        return json.loads(answer)

    def _stdout(self, log: IO[bytes]) -> int:
        return subprocess.PIPE


def families(pids: Iterable[int]) -> set[psutil.Process]:
    """These processes and their descendants."""
    heads = [psutil.Process(pid) for pid in pids]
    return {member for head in heads for member in [head, *head.children(recursive=True)]}


def pss_bytes(processes: Iterable[psutil.Process]) -> int:
    return sum(process.memory_full_info().pss for process in processes)


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    """By each process's CPU clock: the ticks in /proc are too coarse for an idle one."""
    libc, clock, total = ctypes.CDLL(None), ctypes.c_int(), 0.0
    for process in processes:
        if error := libc.clock_getcpuclockid(process.pid, ctypes.byref(clock)):
            raise OSError(error, os.strerror(error))
        total += time.clock_gettime(clock.value)
    return total
