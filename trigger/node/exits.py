"""How a node has been asked to end."""

import enum
import signal

from tickwork.common import node_settings


class Exit(enum.IntEnum):
    NONE = 0
    DRAIN = 1  # Claim nothing, and exit once the runs have ended.
    STOP = 2  # Stop the runs, then exit.
    DETACH = 3  # Exit now, and leave the runs to the next process.


class ExitRequest:
    SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1)

    def __init__(self) -> None:
        self.kind = Exit.NONE
        self._drain_seconds = node_settings.drain_seconds()

    def listen(self) -> None:
        signal.signal(signal.SIGTERM, self._escalate)
        signal.signal(signal.SIGINT, self._escalate)
        signal.signal(signal.SIGUSR1, lambda *_: self.ask(Exit.DETACH))
        signal.signal(signal.SIGALRM, lambda *_: self.ask(Exit.STOP))
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
            signal.signal(signal.SIGHUP, lambda *_: self.ask(Exit.DRAIN))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, self.SIGNALS)  # An upgrade holds them back.

    def ask(self, kind: Exit) -> None:
        if kind == Exit.DRAIN and not self.kind and self._drain_seconds is not None:
            # A supervisor sends no second signal, but SIGKILL: no task would get its grace.
            signal.alarm(max(self._drain_seconds, 1))
        self.kind = max(self.kind, kind)

    def _escalate(self, *_: object) -> None:
        self.ask(Exit.STOP if self.kind else Exit.DRAIN)
