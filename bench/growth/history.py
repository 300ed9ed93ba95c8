"""Whether claims, pages, routes and a monitor's loops are as quick with ten times the history."""

import argparse
import re
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

from bench.growth import sites

if TYPE_CHECKING:
    from bench.growth.probes import Probe

TARGET = 1.5
NEAR_TARGET = 1.4
FEW_ROWS = 100
MORE_TURNS = 5  # Among hundreds of cases, a few turns of some will meet a hiccup.


@dataclass
class Case:
    """One probe, at the smaller size and at the larger."""

    probes: list["Probe"]
    seconds: tuple[list[float], list[float]] = field(default_factory=lambda: ([], []))
    rows: list[int] = field(default_factory=lambda: [0, 0])

    @property
    def times(self) -> list[float]:
        return [median(each) for each in self.seconds]

    @property
    def ratio(self) -> float:
        small, large = self.times
        return large / small

    @property
    def reads_more(self) -> bool:
        """Unlike a time, this is the same on a busy machine."""
        small, large = self.rows
        return large > max(TARGET * small, small + FEW_ROWS)

    def take_turns(self, places: list[sites.Site], turns: int) -> None:
        from tests.support.plans import rows_read

        for turn in range(turns):
            for size in (0, 1) if turn % 2 else (1, 0):
                places[size].use()
                with self.probes[size].ready() as work:
                    rows_before, began = rows_read(), time.perf_counter()
                    work()
                    self.seconds[size].append(time.perf_counter() - began)
                    self.rows[size] = rows_read() - rows_before


def measure(places: list[sites.Site], turns: int, only: str) -> tuple[list[Case], list[str]]:
    from bench.growth import probes

    by_size = []
    for place in places:
        place.use()
        by_size.append(probes.every())
    cases, failures = [], []
    for pair in zip(*by_size, strict=True):
        if not re.search(only, f"{pair[0].subject} {pair[0].label}"):
            continue
        try:
            if not probes.warm_up(pair, places):
                continue
            case = Case(list(pair))
            case.take_turns(places, turns)
            if turns > 1 and case.ratio > NEAR_TARGET:
                case.take_turns(places, MORE_TURNS)
            cases.append(case)
        except Exception as error:  # One broken case must not cost the minutes of all the others.
            failures.append(f"FAILED: {pair[0].subject} {pair[0].label}: {error!r}")
    return cases, failures


def print_table(cases: list[Case], sizes: list[int], *, with_all: bool) -> None:
    """Each subject's worst case, and all that miss the target."""
    by_subject = defaultdict(list)
    for case in cases:
        by_subject[case.probes[0].subject].append(case)
    small, large = (f"{size:,}" for size in sizes)
    print(f"| What | Cases | Case | ms at {small} | ms at {large} | Ratio | Rows read | |")
    print("|---|---|---|---|---|---|---|---|")
    for subject, own in by_subject.items():
        worst = max(own, key=lambda case: case.ratio)
        for case in own:
            if with_all or case is worst or case.ratio > TARGET or case.reads_more:
                cells = [subject, len(own), case.probes[0].label]
                cells += [*(f"{each * 1000:.1f}" for each in case.times), f"{case.ratio:.2f}"]
                cells += [" to ".join(f"{count:,}" for count in case.rows)]
                cells += ["met" if case.ratio <= TARGET else "MISSED"]
                cells[-1] += ", reads more" if case.reads_more else ""
                print(f"| {' | '.join(map(str, cells))} |")
    ratios = [case.ratio for case in cases]
    print(
        f"\n{sum(ratio <= TARGET for ratio in ratios)} of {len(cases)} cases are within {TARGET}. "
        f"The median ratio is {median(ratios):.2f}, and the highest {max(ratios):.2f}. "
        f"{sum(case.reads_more for case in cases)} read over {TARGET} times the rows."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=("mariadb", "mysql"), default="mariadb")
    parser.add_argument("--runs", type=int, default=500_000, help="of the smaller history")
    parser.add_argument("--turns", type=int, default=2)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the data here, or reuse it")
    parser.add_argument("--only", default="", metavar="REGEX", help="cases whose names match")
    parser.add_argument("--all", action="store_true", help="print every case")
    options = parser.parse_args()
    sizes = [options.runs, 10 * options.runs]
    with ExitStack() as exits:
        folder = options.keep or Path(exits.enter_context(tempfile.TemporaryDirectory()))
        sites.set_up_django(folder.absolute())
        places = [exits.enter_context(sites.generated(options.database, folder, n)) for n in sizes]
        began = time.monotonic()
        cases, failures = measure(places, options.turns, options.only)
        print(f"Measured in {time.monotonic() - began:.0f} s", file=sys.stderr)
        if cases:
            print_table(cases, sizes, with_all=options.all)
        if failures or not cases:
            sys.exit("\n".join(failures) or f"No case's name matches {options.only!r}.")


if __name__ == "__main__":
    main()
