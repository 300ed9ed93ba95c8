"""Bounds on all that an agent sends, by the name of the field, else by its type.

Text is cut and numbers are brought into range, where a refusal would have an honest agent send the
same report for ever. A message of another shape is refused.
"""

import math
import re
from typing import Any

from tickwork import wire
from tickwork.common import file_patterns, output_rules
from tickwork.common.errors import Invalid

_MOST_SLOTS = 10_000
_INT32 = 2**31 - 1
# Sums of these must still fit a column.
_MOST_BYTES = 2**50

# Characters. A log's text alone may hold NUL.
_TEXT = 2000
_TEXTS = {"text": 32 * 1024, "outputs": output_rules.MAX_BYTES, "site": 128}
# Each is refused unless it matches.
_ID = re.compile(r"[A-Za-z0-9._-]{0,64}")
_PATTERNS = {
    **dict.fromkeys(("session", "token", "held", "unlabelled"), _ID),
    **dict.fromkeys(("journal", "checksum", "checksums"), _ID),
    **dict.fromkeys(("path", "gone", "hidden"), re.compile(r"/[A-Za-z0-9_.~/%-]{1,12288}")),
    "stamp": re.compile(r"\d{1,20}:\d{1,20}:-?\d{1,28}:-?\d{1,28}", re.A),
    "sample": re.compile(r"[0-9a-f]{0,8}"),
    "disk": re.compile(r"([A-Za-z0-9-]{0,40}:\d{1,20})?", re.A),
    "boot": _ID,
    "confinement": re.compile(r"[a-z]{0,16}"),
    "allowed_users": re.compile(r"[^\0-\x1f\ud800-\udfff]{1,64}"),
    "capabilities": re.compile(r"[a-z0-9-]{1,32}"),
    "version": re.compile(r"[A-Za-z0-9.+!_-]{0,64}"),
}

_ITEMS = 100
_COUNTS = {
    **dict.fromkeys(("held", "unlabelled"), 2 * _MOST_SLOTS),
    **dict.fromkeys(("chunks", "results"), 10_000),  # More than a batch of the journal holds.
    **dict.fromkeys(("files", "gone", "hidden"), file_patterns.MOST_REPORTED),
    "statuses": wire.MOST_REPORTS,
    "checksums": wire.MOST_CHECKSUMS,
    "outputs": 2048,
    "allowed_users": 1000,
}

_NUMBER = (0, _INT32 - 1)
_NUMBERS = {
    **dict.fromkeys(("memory", "memory_limit", "peak_memory", "unshipped_bytes"), (0, _MOST_BYTES)),
    **dict.fromkeys(("disk_free", "disk_size", "size", "offset", "holder_beats"), (0, 2**62)),
    # The core brings instants further in: none lies in the future, or before its attempt.
    **dict.fromkeys(("at", "started_at", "ended_at", "sent_at", "stalled_since"), (0, 2**35)),
    **dict.fromkeys(("task", "serial", "after"), (0, 2**62)),
    "slots": (1, _MOST_SLOTS),
    "room": (0, _MOST_SLOTS),
    "cpus": (0, 100_000),
    "exit_code": (-_INT32, _INT32),
    "signal": (0, 255),
    "progress": (0, 1),
    "seq": (1, _INT32 - 1),
    "seconds": (0.5, wire.LONGEST_WAIT),
}


class BoundedDecoder(wire.Decoder):
    def check(self, name: str, value: Any) -> Any:
        match value:
            case str():
                return _bounded_text(name, value)
            case bool():
                return value
            case int() | float():
                return _bounded_number(name, value)
        if len(value) > (most := _COUNTS.get(name, _ITEMS)):
            raise Invalid({name: f"Give at most {most:,}."})
        if name == "outputs":
            _require_outputs(value)
        return value


def _bounded_number(name: str, value: float) -> float:
    if isinstance(value, float) and not math.isfinite(value):
        raise Invalid({name: "Give a finite number."})
    least, most = _NUMBERS.get(name, _NUMBER)
    return type(value)(min(max(value, least), most))


def _bounded_text(name: str, text: str) -> str:
    if pattern := _PATTERNS.get(name):
        if not pattern.fullmatch(text):
            raise Invalid({name: "It is too long, or has characters that it cannot have."})
        return text
    text = text[: _TEXTS.get(name, _TEXT)].encode(errors="replace").decode()
    return text if name == "text" else text.replace("\0", "\N{REPLACEMENT CHARACTER}")


def _require_outputs(outputs: dict[str, Any]) -> None:
    """They become variables of runs on other nodes, so they must be what a runner lets pass."""
    size = sum(len(f"{name}{value}".encode(errors="replace")) for name, value in outputs.items())
    has_bad_name = not all(re.fullmatch(output_rules.NAME, name) for name in outputs)
    if size > output_rules.MAX_BYTES or has_bad_name:
        raise Invalid({"outputs": "They exceed 4 KiB, or one has a name that it cannot have."})
