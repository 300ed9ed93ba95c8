"""A web node takes writes again by itself, and not only once a later fault has restarted it."""

from collections.abc import Iterator

from bench.chaos import plan
from bench.chaos.evidence import Evidence, Harm, clock, joined, seconds_within

LONGEST_REFUSAL = 30.0  # Beside faults. The longest call to a hung store takes about as long.


def long_refusals(evidence: Evidence) -> Iterator[str]:
    for web in plan.WEBS:
        needed = (web, plan.ALL_WEBS, "database", "bucket")
        faults = joined((blow.start, blow.end) for blow in evidence.blows if blow.target in needed)
        for _, _, start, end in evidence.spells_of(Harm.NO_WRITES, web):
            if (seconds := end - start - seconds_within(faults, start, end)) > LONGEST_REFUSAL:
                yield f"{web} took no write from {clock(start)}, {seconds:.0f} s beside faults"
