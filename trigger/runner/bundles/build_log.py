"""A build's output, which goes to the log of the attempt that waits for it."""

from trigger.runner.attempt_log import AttemptLog
from trigger.runner.journal import Stream

_KEPT = 2000


class BuildLog:
    chunks = 0

    def __init__(self, log: AttemptLog) -> None:
        self._log = log
        self.announce = log.announce
        self.end = ""

    def write(self, stream: Stream, text: str, thread: str = "") -> None:
        self.end = (self.end + text)[-_KEPT:]
        self._log.write(stream, text, thread)

    def close(self, last_notice: str = "") -> str:
        return ""
