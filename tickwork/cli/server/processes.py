"""Child processes that cannot be left behind."""

import ctypes
import fcntl
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress

import psutil

LISTENER = 3  # The descriptor under which a child finds the socket that it is given.
_PR_SET_CHILD_SUBREAPER = 36


class Child:
    """A process in a group of its own, which a terminal's Ctrl-C does not reach."""

    def __init__(self, command: list[str], listener: socket.socket | None = None) -> None:
        self._lifeline = stdin, _ = os.pipe()
        actions = [(os.POSIX_SPAWN_DUP2, stdin, 0)]
        if listener:
            actions.append((os.POSIX_SPAWN_DUP2, listener.fileno(), LISTENER))
        self.pid = os.posix_spawn(
            command[0], command, os.environ, file_actions=actions, setpgroup=0
        )
        if sys.platform == "linux":
            # The kernel kills the whole group when the pipe's other end closes, as it does
            # however this process dies. PDEATHSIG would miss gunicorn's workers.
            fcntl.fcntl(stdin, fcntl.F_SETOWN, -self.pid)
            fcntl.fcntl(stdin, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(stdin, fcntl.F_SETFL, os.O_ASYNC)

    def send(self, number: signal.Signals) -> None:
        os.kill(self.pid, number)

    def kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        for end in self._lifeline:
            os.close(end)


class Descendants:
    """Every process started below this one from now on, even one whose parent has died."""

    def __init__(self) -> None:
        # The `tee` of `tickwork up > >(tee log)` is a child that we did not start.
        self._inherited = psutil.Process().children(recursive=True)
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)

    def remaining(self) -> list[psutil.Process]:
        return [
            process
            for process in psutil.Process().children(recursive=True)
            if process not in self._inherited
        ]

    def kill(self) -> None:
        for process in self.remaining():
            with suppress(psutil.Error):
                process.kill()

    def reap(self) -> Iterator[tuple[int, int]]:
        """Yield the pid and exit status (negative for a signal) of each that has ended."""
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                yield ended[0], os.waitstatus_to_exitcode(ended[1])
