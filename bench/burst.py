"""A burst of queued runs, beside a bare `posix_spawn` loop that does the same work."""

import argparse
import os
import statistics
import sys
import time
from pathlib import Path

from bench.installation import DATABASES, installation
from tests.support.cluster import Cluster

TARGET = 0.30
ROUND_DEADLINE = 300


def job(stamps: Path) -> str:
    return f"date +%s%N >> {stamps}"


def rate(stamps: Path, runs: int) -> float:
    """Runs a second, by the times that the jobs themselves wrote."""
    times = [int(line) for line in stamps.read_text().split()]
    if len(times) != runs:
        sys.exit(f"{runs} jobs should have run, and {len(times)} did.")
    return (runs - 1) / ((max(times) - min(times)) / 1e9)


def bare_loop(stamps: Path, runs: int, slots: int) -> float:
    command, env = ["/bin/sh", "-c", job(stamps)], {"PATH": os.defpath}
    for started in range(runs + slots):
        if started >= slots:
            os.wait()
        if started < runs:
            os.posix_spawn(command[0], command, env)
    return rate(stamps, runs)


def tickwork(cluster: Cluster, name: str, runs: int) -> float:
    from tests.support.domain import define, request_run
    from tickwork.core import hold

    stamps = cluster.shared / name
    task = define(name, command=job(stamps), concurrency=None)
    hold.hold(by="bench")
    for _ in range(runs):
        request_run(task)
    hold.release(by="bench")
    deadline = time.monotonic() + ROUND_DEADLINE
    while task.runs.unfinished().exists() and time.monotonic() < deadline:
        time.sleep(0.25)  # Seldom, so that watching takes little from what is measured.
    if (succeeded := task.runs.filter(state="succeeded").count()) != runs:
        sys.exit(f"{runs} runs should have succeeded, and {succeeded} did.")
    return rate(stamps, runs)


def summary(values: list[float], style: str) -> str:
    middle = statistics.median(values)
    return f"{middle:{style}} ({min(values):{style}} to {max(values):{style}})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=DATABASES, default="mariadb")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--slots", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    bare, ours = [], []
    with installation(options.database) as cluster:
        cluster.monitor()
        cluster.trigger("node-1", f"--slots={options.slots}")
        for number in range(options.rounds):
            bare.append(bare_loop(cluster.shared / f"bare-{number}", options.runs, options.slots))
            ours.append(tickwork(cluster, f"tickwork-{number}", options.runs))
    ratios = [mine / limit for mine, limit in zip(ours, bare, strict=True)]
    verdict = "met" if statistics.median(ratios) >= TARGET else "MISSED"
    print(f"{options.runs} runs on {options.slots} slots, {options.database}: median (range)")
    print(f"Bare loop, runs a second: {summary(bare, ',.0f')}")
    print(f"Tickwork, runs a second:  {summary(ours, ',.0f')}")
    print(f"Ratio:                    {summary(ratios, '.0%')}; target {TARGET:.0%} {verdict}")


if __name__ == "__main__":
    main()
