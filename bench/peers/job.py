"""The job that every system runs, and the stamps that it leaves."""

import secrets
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

SLOTS = 16
TIMEOUT_SECONDS = 180


class NoFigure(Exception):
    """A system could not be started, or did not do the work that it was given."""


def wait_for(condition: Callable[[], object], what: str) -> None:
    """Looks seldom, so that watching takes little from what is measured."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise NoFigure(f"Waited {TIMEOUT_SECONDS} s in vain for {what}.")
        time.sleep(0.05)


@dataclass(frozen=True)
class Job:
    file: Path

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def command(self) -> str:
        """A line for `sh -c`."""
        return f"date +%s%N >> {shlex.quote(str(self.file))}"

    def await_runs(self, count: int) -> None:
        wait_for(lambda: self._written().count(b"\n") >= count, f"{count} runs of {self.name}")

    def stamps(self, count: int) -> list[int]:
        """When each run began, in nanoseconds and in order."""
        stamps = sorted(map(int, self._written().split()))
        if len(stamps) != count:
            raise NoFigure(f"{self.name} should have run {count} times, and ran {len(stamps)}.")
        return stamps

    def _written(self) -> bytes:
        return self.file.read_bytes() if self.file.exists() else b""


@contextmanager
def new_job() -> Iterator[Job]:
    with tempfile.TemporaryDirectory(prefix="tickwork-stamps-") as folder:
        Path(folder).chmod(0o777)  # Under root, Tickwork's tasks run as nobody.
        yield Job(Path(folder) / f"job-{secrets.token_hex(4)}")
