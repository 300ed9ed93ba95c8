"""Starts the chosen systems, and has them take turns at each workload, round by round."""

import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from bench.installation import installation
from bench.peers import environments
from bench.peers.job import SLOTS, new_job
from bench.peers.report import figure
from bench.peers.systems import airflow, bare, celery, tickwork
from bench.peers.targets import CELERY, Results
from bench.peers.workloads import BURST, Sizes, System, Workload
from tests.support.servers import DatabaseServer

CELERY_POOLS = {f"celery-{pool}": pool for pool in celery.POOLS}
SYSTEMS = ("bare", "tickwork", "embedded", *CELERY_POOLS, "airflow")
# The gevent pool is no faster at anything, and one burst would take it as long as all the rest.
DEFAULT_SYSTEMS = tuple(name for name in SYSTEMS if name != "celery-gevent")
OUTCLASSED = 1.5
WARM_UP = Sizes(runs=2 * SLOTS)


@dataclass(frozen=True)
class Plan:
    systems: Sequence[str]
    workloads: Sequence[Workload]
    sizes: Sizes
    rounds: int

    def __str__(self) -> str:
        return f"rounds: {self.rounds}, runs in a burst: {self.sizes.runs:,}"

    def for_airflow(self) -> "Plan":
        """Less of the same work, as Airflow would take a quarter of an hour for all of it."""
        sizes = replace(self.sizes, runs=min(self.sizes.runs, 100), kicks=min(self.sizes.kicks, 3))
        return replace(self, sizes=sizes, rounds=min(self.rounds, 3))


def measure(plan: Plan, results: Results) -> None:
    """Adds to `results` as it goes, so that a late failure loses no figure."""
    # Whatever is missing should show at once, and no install should run beside a measurement.
    if "airflow" in plan.systems:
        airflow.require_mysql()
        environments.prepare("airflow")
    if CELERY_POOLS.keys() & plan.systems:
        environments.prepare("celery")
    # Even idle, embedded mode and Airflow poll enough to take CPU from others. They run alone.
    phases = (
        (_side_by_side, {"bare", "tickwork", *CELERY_POOLS}),
        (_embedded, {"embedded"} if BURST in plan.workloads else set()),
        (_airflow, {"airflow"}),
    )
    for phase, systems in phases:
        if systems.intersection(plan.systems):
            with tempfile.TemporaryDirectory(prefix="tickwork-peers-") as folder:
                phase(plan, Path(folder), results)


def _side_by_side(plan: Plan, folder: Path, results: Results) -> None:
    with ExitStack() as exits:
        server = exits.enter_context(DatabaseServer("mariadb", folder / "mariadb"))
        cluster = exits.enter_context(installation("mariadb", server))
        starts = {
            "bare": bare.running(folder),
            "tickwork": tickwork.running(cluster, server),
            **{name: celery.running(pool, folder, server) for name, pool in CELERY_POOLS.items()},
        }
        systems = [exits.enter_context(starts[name]) for name in starts if name in plan.systems]
        _take_turns(systems, plan, results)


def _embedded(plan: Plan, folder: Path, results: Results) -> None:
    with tickwork.embedded(folder) as system:
        _take_turns([system], plan, results)


def _airflow(plan: Plan, folder: Path, results: Results) -> None:
    plan = plan.for_airflow()
    with airflow.running(folder, [WARM_UP.runs, plan.sizes.runs], plan.sizes.steps) as system:
        _take_turns([system], plan, results)


def _take_turns(systems: Sequence[System], plan: Plan, results: Results) -> None:
    def turn(system: System, workload: Workload, sizes: Sizes) -> float:
        for each in systems:
            if hasattr(each, "notice_turn"):
                each.notice_turn(system)
        with new_job() as job:
            return workload.measure(system, job, sizes)

    for system in systems:
        turn(system, BURST, WARM_UP)
    for workload in plan.workloads:
        able = [system for system in systems if hasattr(system, workload.needs)]
        for number in range(1, plan.rounds + 1):
            for system in able:
                value = turn(system, workload, plan.sizes)
                results.setdefault(workload, {}).setdefault(system.name, []).append(value)
                outcome = f"{system.name}, {figure(value)} {workload.unit}"
                print(f"{workload.title}, round {number}: {outcome}", file=sys.stderr)
            if able and number == 1:
                figures = results[workload]
                able = [each for each in able if not is_outclassed(each.name, workload, figures)]


def is_outclassed(name: str, workload: Workload, figures: dict[str, list[float]]) -> bool:
    """Only Celery's best pool counts, so one far behind its default needs no more rounds."""
    default = figures.get(f"{CELERY}, {celery.POOLS[0]}")
    if not default or not name.startswith(CELERY):
        return False
    ratio = figures[name][0] / default[0]
    return (1 / ratio if workload.more_is_better else ratio) > OUTCLASSED
