"""Lengths of time in bins that widen by a fixed ratio, so that histograms merge by addition."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

# Stored bins are numbered by this, so it can never change.
RATIO = 1.04


@dataclass(frozen=True)
class Percentiles:
    """In seconds. Each is within 2%, plus a millisecond, of the true one."""

    p50: float
    p95: float
    p99: float


def bin_of(milliseconds: int) -> int:
    """Bin 0 is for no time at all, and bin n reaches up to RATIO ** (n - 1) milliseconds."""
    return 1 + math.ceil(math.log(milliseconds, RATIO)) if milliseconds > 0 else 0


def percentiles(bins: Mapping[int, int]) -> Percentiles | None:
    """By nearest rank: the least length that so many percent of all do not exceed."""
    total, seen = sum(bins.values()), 0
    wanted, found = [50, 95, 99], []
    for number in sorted(bins):
        seen += bins[number]
        while wanted and seen * 100 >= wanted[0] * total:
            wanted.pop(0)
            found.append(_seconds_in(number))
    return Percentiles(*found) if total else None


def _seconds_in(number: int) -> float:
    """The length that is off by the same share from both ends of the bin."""
    return round(2 * RATIO ** (number - 1) / (RATIO + 1) / 1000, 4) if number else 0.0
