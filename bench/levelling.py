"""The rule that says whether a gauge has levelled off.

The first third of the time is for filling up. The last third's level may pass the second's by an
allowance. Steady growth from nothing would pass it by about half.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bench.findings import Findings, percentile

Sample = Mapping[str, float]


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
    for gauge in sorted({name for sample in samples for name in sample if ": " in name}):
        rank, share, least = rule_for(gauge)
        levels = [
            percentile([float(s[gauge]) for s in part if gauge in s], rank) for part in thirds
        ]
        if any(levels):
            most = levels[1] + max(least, share * levels[1])
            table.judge(gauge, *levels, target=f"at most {most:,.1f}", is_met=levels[2] <= most)
    return table
