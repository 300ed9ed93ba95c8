"""Keeping a failover process ready, for as long as a trigger lives."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tickwork.common import trigger_presence
from tickwork.common.errors import TickworkError
from trigger.node.options import Options

# Only the trigger's death closes the pipe. Until then a shell waits, which takes next to no memory.
_AT_END_OF_INPUT = ["/bin/sh", "-c", 'read -r _; exec "$@"', "failover"]


@contextmanager
def failover_if_it_dies(node: Options, lease: float) -> Iterator[None]:
    """The runner cannot do this itself: it is given no credentials for the database."""
    node.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    program = [sys.executable, "-P", "-m", "trigger.failover"]
    command = [*_AT_END_OF_INPUT, *program, node.name, str(os.getpid()), str(lease)]
    with trigger_presence.shown(node.name):
        reading, _held_until_exit = os.pipe()
        waiting = subprocess.Popen(command, stdin=reading, start_new_session=True)
        os.close(reading)
        try:
            yield
        except TickworkError:  # It was refused. Any other error is a death, as by a signal.
            _end(waiting)
            raise
        _end(waiting)  # A trigger that exits on request leaves the next the whole lease.


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
