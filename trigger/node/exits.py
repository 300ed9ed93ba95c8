"""How a node has been asked to end."""

import enum
import signal


class Exit(enum.IntEnum):
    NONE = 0
    DRAIN = 1  # Claim nothing, and exit once the runs have ended.
    STOP = 2  # Stop the runs, then exit.
    DETACH = 3  # Exit now, and leave the runs to the next process.


class ExitRequest:
    SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1)

    def __init__(self) -> None:
        self.kind = Exit.NONE

    def listen(self) -> None:
        signal.signal(signal.SIGTERM, self._escalate)
        signal.signal(signal.SIGINT, self._escalate)
        signal.signal(signal.SIGUSR1, lambda *_: self.ask(Exit.DETACH))
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
            signal.signal(signal.SIGHUP, lambda *_: self.ask(Exit.DRAIN))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, self.SIGNALS)  # An upgrade holds them back.

    def ask(self, kind: Exit) -> None:
        self.kind = max(self.kind, kind)

    def _escalate(self, *_: object) -> None:
        self.ask(Exit.STOP if self.kind else Exit.DRAIN)
