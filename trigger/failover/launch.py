"""Keeping a failover process ready, for as long as a trigger lives."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tickwork.common import trigger_presence
from trigger.node.options import Options

# Only the trigger's death closes the pipe. Until then a shell waits, which takes next to no memory.
_AT_END_OF_INPUT = ["/bin/sh", "-c", 'read -r _; exec "$@"', "failover"]


@contextmanager
def failover_if_killed(node: Options, lease: float) -> Iterator[None]:
    """The runner cannot do this itself: it is given no credentials for the database."""
    node.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    program = [sys.executable, "-P", "-m", "trigger.failover"]
    command = [*_AT_END_OF_INPUT, *program, node.name, str(os.getpid()), str(lease)]
    with (
        trigger_presence.shown(node.name),
        subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as waiting,
    ):
        try:
            yield
        finally:
            waiting.kill()  # A trigger that exits by itself leaves the next the whole lease.
