"""Lengths of time as people write them: `90s`, `10m`, `1h30m`."""

import math
import re
from decimal import Decimal
from fractions import Fraction

from tickwork.schedules.errors import quote

UNIT_MILLIS = {"w": 604_800_000, "d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1_000, "ms": 1}
MAX_LENGTH = 100
# Small enough to add to any present-day datetime.
MAX_DAYS = 36_500

NUMBER = r"[0-9]+(?:\.[0-9]+)?|\.[0-9]+"
DURATION = re.compile("".join(rf"(?:(?P<{unit}>{NUMBER}) *{unit} *)?" for unit in UNIT_MILLIS))


def parse_duration(text: str) -> float:
    """The seconds in `text`: a bare number, or numbers with units from largest to smallest."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"a duration may have at most {MAX_LENGTH} characters")
    text = text.strip()
    if text.startswith("-"):
        raise ValueError(f"a duration cannot be negative: {quote(text)}")
    match = DURATION.fullmatch(f"{text}s" if re.fullmatch(NUMBER, text) else text)
    if not text or not match:
        raise ValueError(
            f"cannot read {quote(text)} as a duration; write it like 90s, 10m or 1h30m, "
            f"with the units {', '.join(UNIT_MILLIS)} in that order"
        )
    amounts = match.groupdict(default="0")
    millis = sum(Fraction(amounts[unit]) * size for unit, size in UNIT_MILLIS.items())
    if millis > MAX_DAYS * UNIT_MILLIS["d"]:
        raise ValueError(f"a duration may be at most {MAX_DAYS}d, about 100 years")
    return float(millis / 1_000)


def format_duration(seconds: float) -> str:
    """Compact text, to the microsecond, that `parse_duration` reads back."""
    if not math.isfinite(seconds) or seconds < 0:
        raise ValueError(f"{seconds} is not a duration")
    rest = Decimal(f"{abs(seconds):.6f}")  # abs() drops the sign of -0.0.
    if 0 < rest < 1:
        return f"{(rest * 1_000).normalize():f}ms"
    text = ""
    for unit in "dhm":  # No weeks: 30d is easier to read than 4w2d.
        amount, rest = divmod(rest, UNIT_MILLIS[unit] // 1_000)
        if amount:
            text += f"{amount}{unit}"
    return f"{text}{rest.normalize():f}s" if rest or not text else text
