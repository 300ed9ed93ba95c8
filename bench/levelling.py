"""The rules that say whether a gauge has levelled off, after a first third for filling up.

`judge` lets the last third's level pass the second's by an allowance. Steady growth from nothing
would pass it by about half. Memory starts high, so a slow leak hides in that allowance, and
`judge_growth` looks for one.
"""

import math
import statistics
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from bench.findings import Findings, percentile

Sample = Mapping[str, float]

PERIODS = 8
# In ten minutes, memory may gain this share of itself, or `LEAST_GAIN` KiB if that is more.
GAIN, LEAST_GAIN = 0.002, 100


class Rule(NamedTuple):
    rank: float  # Which of a third's samples is its level, from 0 for the least to 1.
    share: float  # The allowance is this share of the level, or `least` if that is more.
    least: float


def rule_for(gauge: str) -> Rule:
    if "memory" in gauge:
        return Rule(rank=0.9, share=0.05, least=1)
    if "files" in gauge:  # They come and go whole, or grow in steps of several MiB.
        return Rule(rank=1, share=0.1, least=0)
    # A count swings with what executes at that moment, and a leak raises its floor.
    return Rule(rank=0.1, share=0.2, least=3)


def judge(samples: Sequence[Sample]) -> Findings:
    """A gauge is named "owner: what". One that stops being measured misses."""
    table = Findings("Level of", "First third", "Second", "Last")
    end = samples[-1]["seconds"]
    thirds = [[s for s in samples if min(2, int(3 * s["seconds"] / end)) == n] for n in range(3)]
    for gauge in _gauges(samples):
        rank, share, least = rule_for(gauge)
        levels = [
            percentile([float(s[gauge]) for s in part if gauge in s], rank) for part in thirds
        ]
        if any(levels):
            most = levels[1] + max(least, share * levels[1])
            table.judge(gauge, *levels, target=f"at most {most:,.1f}", is_met=levels[2] <= most)
    return table


def judge_growth(samples: Sequence[Sample]) -> Findings:
    """By the median of memory's gains from each period to the next.

    A leak gains in every period. A busy moment, such as a batch that is larger than any before,
    raises the level once, and so does not count.
    """
    table = Findings("Steady growth of", "KiB in ten minutes")
    end = samples[-1]["seconds"]
    length = 2 / 3 * end / PERIODS
    starts = [end - n * length for n in range(PERIODS, 0, -1)]
    periods = [[s for s in samples if start < s["seconds"] <= start + length] for start in starts]
    for gauge in _gauges(samples):
        if "memory" in gauge:
            levels = [percentile([s[gauge] for s in part if gauge in s], 0.5) for part in periods]
            gains = [1024 * (later - level) * 600 / length for level, later in pairwise(levels)]
            gain = math.nan if any(map(math.isnan, gains)) else statistics.median(gains)
            most = max(LEAST_GAIN, GAIN * 1024 * levels[0])
            name = gauge.removesuffix(", MiB")
            table.judge(name, gain, target=f"at most {most:,.0f}", is_met=gain <= most)
    return table


def _gauges(samples: Sequence[Sample]) -> list[str]:
    return sorted({name for sample in samples for name in sample if ": " in name})
