"""Tickwork beside a bare `posix_spawn` loop, Celery and Airflow, on the same work."""

import argparse
import os
import signal
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import psutil

from bench.peers import chart, report, targets
from bench.peers.job import NoFigure
from bench.peers.targets import Results
from bench.peers.turns import DEFAULT_SYSTEMS, SYSTEMS, Plan, measure
from bench.peers.workloads import WORKLOADS, Sizes

WORKLOAD_FLAGS = tuple(dict.fromkeys(workload.flag for workload in WORKLOADS))
DEFAULT_POOLS = [name for name in DEFAULT_SYSTEMS if name.startswith("celery-")]
BUSY_PERCENT = 15
SIZES = {
    "runs": "in a burst",
    "serial_tasks": "that share the serial burst's runs",
    "schedules": "in the herd",
    "kicks": "in a round",
    "steps": "in the chain",
    "idle_seconds": "over which idle CPU is measured",
}


def some_of(known: Sequence[str]) -> Callable[[str], list[str]]:
    def read(text: str) -> list[str]:
        names = text.split(",")
        if unknown := [name for name in names if name not in known]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(known)}")
        return names

    return read


def at_least(least: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"give a whole number of at least {least}")
        return int(text)

    return read


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.peers", description=__doc__)
    add = parser.add_argument
    systems = (*SYSTEMS, "celery")
    meaning = f"of {','.join(systems)}; celery is {' and '.join(DEFAULT_POOLS)}"
    add("--systems", type=some_of(systems), default=DEFAULT_SYSTEMS, help=meaning)
    flags = WORKLOAD_FLAGS
    add("--workloads", type=some_of(flags), default=flags, help=f"of {','.join(flags)}")
    add("--rounds", type=at_least(1), default=5, help="default: 5; Airflow has at most 3")
    add("--svg", type=Path, default=Path("build/peers.svg"), help="default: %(default)s")
    for size, default in asdict(Sizes()).items():
        least = 2 if size in ("runs", "steps") else 1  # A rate needs two stamps.
        flag, meaning = f"--{size.replace('_', '-')}", f"{SIZES[size]}; default: {default}"
        add(flag, type=at_least(least), default=default, metavar="N", help=meaning)
    return parser.parse_args()


def show(plan: Plan, results: Results, svg: Path) -> None:
    airflow = f" For Airflow, {plan.for_airflow()}." if "airflow" in plan.systems else ""
    print(f"Cores: {len(os.sched_getaffinity(0))}, {plan}.{airflow}", end="\n\n")
    print(report.medians(results), end="\n\n")
    if verdicts := list(targets.judge(results)):
        print(report.verdicts(verdicts), end="\n\n")
    print(chart.text(results), end="\n\n")
    svg.parent.mkdir(parents=True, exist_ok=True)
    svg.write_text(chart.svg(results))
    print(f"The chart is also in {svg}.")


def main() -> None:
    options = read_options()
    plan = Plan(
        systems=[*options.systems, *(DEFAULT_POOLS if "celery" in options.systems else ())],
        workloads=[workload for workload in WORKLOADS if workload.flag in options.workloads],
        sizes=Sizes(**{size: getattr(options, size) for size in SIZES}),
        rounds=options.rounds,
    )
    results: Results = {}
    load_before = psutil.cpu_percent(interval=0.5)
    try:
        measure(plan, results)
    except NoFigure as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted.")
    finally:
        if results:
            show(plan, results, options.svg)
            if (load := max(load_before, psutil.cpu_percent(interval=0.5))) > BUSY_PERCENT:
                print(f"Other work kept the machine {load:.0f}% busy, so trust none of this.")
    if not results:
        sys.exit("None of these systems takes part in these workloads.")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that no peer is left running.
    main()
