"""Tickwork beside a bare `posix_spawn` loop, Celery and Airflow, on the same work."""

import argparse
import secrets
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path

from bench.installation import installation
from bench.peers import report, targets
from bench.peers.job import SLOTS, Job, Spoiled
from bench.peers.systems import bare, tickwork
from bench.peers.targets import Results
from bench.peers.workloads import WORKLOADS, Sizes, System, Workload, burst

SYSTEMS = ("bare", "tickwork", "embedded")
FLAGS = tuple(dict.fromkeys(workload.flag for workload in WORKLOADS))


def take_turns(
    systems: Sequence[System], chosen: Sequence[Workload], sizes: Sizes, rounds: int, folder: Path
) -> Results:
    def new_job() -> Job:
        return Job(folder / f"job-{secrets.token_hex(4)}")

    for system in systems:
        burst(system, new_job(), Sizes(runs=2 * SLOTS))  # Warms every slot, and is not counted.
    results: Results = {}
    for workload in chosen:
        for number in range(1, rounds + 1):
            for system in (system for system in systems if hasattr(system, workload.needs)):
                value = workload.measure(system, new_job(), sizes)
                results.setdefault(workload, {}).setdefault(system.name, []).append(value)
                figure = f"{report.figure(value)} {workload.unit}"
                print(f"{workload.title}, round {number}: {system.name}, {figure}", file=sys.stderr)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.peers", description=__doc__)
    parser.add_argument("--systems", type=lambda text: text.split(","), default=SYSTEMS)
    parser.add_argument("--workloads", type=lambda text: text.split(","), default=FLAGS)
    parser.add_argument("--rounds", type=int, default=5)
    for size in fields(Sizes):
        parser.add_argument(
            f"--{size.name.replace('_', '-')}", type=size.type, default=size.default
        )
    options = parser.parse_args()
    sizes = Sizes(**{size.name: getattr(options, size.name) for size in fields(Sizes)})
    chosen = [workload for workload in WORKLOADS if workload.flag in options.workloads]
    with installation("mariadb") as cluster, ExitStack() as exits:
        starts = {
            "bare": bare.running(cluster.folder),
            "tickwork": tickwork.running(cluster),
            "embedded": tickwork.embedded(cluster.folder),
        }
        systems = [exits.enter_context(starts[name]) for name in options.systems]
        results = take_turns(systems, chosen, sizes, options.rounds, cluster.shared)
    print(report.medians(results), report.verdicts(targets.judge(results)), sep="\n\n")


if __name__ == "__main__":
    try:
        main()
    except Spoiled as error:
        sys.exit(str(error))
