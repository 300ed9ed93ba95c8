"""The main loop's sleep, which a thread, a signal or the runner can end."""

import os
import selectors
import signal
from contextlib import suppress


class Alarm:
    def __init__(self) -> None:
        self._reader, self._writer = os.pipe()
        os.set_blocking(self._reader, False)
        os.set_blocking(self._writer, False)

    def ring_on_signals(self) -> None:
        signal.set_wakeup_fd(self._writer, warn_on_full_buffer=False)

    def ring(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._writer, b"!")

    def sleep(self, seconds: float, *or_readable: int) -> None:
        with selectors.PollSelector() as selector:
            for descriptor in (self._reader, *or_readable):
                selector.register(descriptor, selectors.EVENT_READ)
            selector.select(seconds)
        with suppress(BlockingIOError):
            os.read(self._reader, 65536)
