"""The outcome of a send request for each of its targets, and whether another try could help."""

import re
import time
from dataclasses import dataclass, field
from datetime import UTC
from email.utils import parsedate_to_datetime

from tickwork.common.digests import digest

LONGEST_RETRY_AFTER = 3600
_TEMPORARY_4XX = (408, 425, 429)
_MOVED_FOR_GOOD = (301, 308)


class Undelivered(Exception):
    """Its message is for people, and quotes neither the URL nor what the receiver answered."""

    def __init__(self, message: str, *, is_permanent: bool = False) -> None:
        super().__init__(message)
        self.is_permanent = is_permanent


@dataclass(kw_only=True)
class Outcome:
    """The sender fills it in as it goes, so that a timeout loses no result."""

    error: str = ""
    is_permanent: bool = False
    retry_after: float = 0
    # The targets that need no further try, by `target_key`: each with its refusal, or else "".
    settled: dict[str, str] = field(default_factory=dict)
    service: str = ""  # Its name, after a check.

    def note_retry_after(self, header: str | None) -> None:
        seconds = min(_seconds_until((header or "").strip()), LONGEST_RETRY_AFTER)
        self.retry_after = max(self.retry_after, seconds)

    def raise_refusals(self) -> None:
        """Call it once every target is settled."""
        if refusals := dict.fromkeys(filter(None, self.settled.values())):
            raise Undelivered(" ".join(refusals), is_permanent=True)


def target_key(target: object) -> str:
    """A target is part of the channel's URL, which is a secret."""
    return digest(repr(target))[:16]


def is_permanent_status(status: int) -> bool:
    return status in _MOVED_FOR_GOOD or (400 <= status < 500 and status not in _TEMPORARY_4XX)


def is_permanent_reply(code: int) -> bool:
    """Of an SMTP server."""
    return 500 <= code < 600


def _seconds_until(header: str) -> float:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header):
        return float(header)
    try:
        moment = parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        return 0
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time()
