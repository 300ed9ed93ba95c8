"""Mail addresses, and what a task's variables say about mail. A preview needs it without Django."""

import re

MOST_RECIPIENTS = 50
# With this among its variables, a task's output is sent only if it fails: cronie's `-n`.
ONLY_FAILURES = ("MAIL_OUTPUT", "failure")

_ADDRESS = re.compile(r"[\w.+'=-]{1,64}@[A-Za-z0-9][A-Za-z0-9.-]{0,252}", re.ASCII)


def addresses_among(listed: str) -> list[str]:
    """Those of a comma-separated list that have a domain."""
    return sorted(set(filter(is_address, map(str.strip, listed.split(",")))))[:MOST_RECIPIENTS]


def is_address(text: str) -> bool:
    return _ADDRESS.fullmatch(text) is not None
