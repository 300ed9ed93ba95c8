import os
import pty
import termios
import threading
from contextlib import contextmanager

from tests.support.waiting import wait_until


@contextmanager
def keyboard(keys, *, hidden=False, first=None):
    """A terminal on which these keys are pressed: if `hidden`, once it has stopped echoing."""
    ours, theirs = pty.openpty()

    def echoes():
        return termios.tcgetattr(theirs)[3] & termios.ECHO

    def press():
        if first:
            wait_until(lambda: not echoes(), "the prompt")
            first(theirs)
        wait_until(lambda: not (hidden and echoes()), "the prompt")
        os.write(ours, keys.encode())

    typist = threading.Thread(target=press)
    typist.start()
    with os.fdopen(theirs) as terminal, os.fdopen(ours, "rb"):
        usual = termios.tcgetattr(theirs)
        try:
            yield terminal
        finally:
            typist.join()
        assert termios.tcgetattr(theirs) == usual
        os.set_blocking(theirs, False)
        assert not terminal.buffer.read(), "This is left for the shell to execute."
