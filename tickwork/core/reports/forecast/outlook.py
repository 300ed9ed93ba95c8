"""The forecast of a whole project, at a bounded cost."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db.models import Count, Q

from tickwork.core.cluster.capacity import Capacity
from tickwork.core.models import Attempt, Project, Scope, Task
from tickwork.core.planning.due_times import TICK
from tickwork.core.planning.exclusions import Exclusions
from tickwork.core.reports.forecast.pools import Pool
from tickwork.core.reports.forecast.simulation import Due, DueTimes, Simulation, due_times
from tickwork.core.reports.next_runs import Skipped
from tickwork.core.reports.statistics import reports
from tickwork.core.reports.statistics.histogram import Percentiles
from tickwork.core.reports.statistics.periods import (
    DAY,
    MOST_STEPS,
    STEPS,
    Period,
    round_down,
    round_up,
)
from tickwork.core.sql import targets
from tickwork.spec import jitter
from tickwork.spec.kinds import RunKind

MOST_TASKS = 2000
MOST_DUE_TIMES = 60_000  # Several that are counted together cost as much as one.
COST_OF_FINDING = 3  # Finding a due time costs this many times more than simulating it.
ASSUMED_DURATION = 1.0
HISTORY_DAYS = (7, 100)  # The second is for tasks that did not run in the first.


@dataclass(frozen=True)
class Lane:
    name: str
    pool: str
    duration: Percentiles | None
    usual: Simulation
    slow: Simulation  # If every run takes its p95.


@dataclass
class Outlook:
    edges: list[float]  # Of the columns. The first and the last are the outlook's own.
    lanes: list[Lane] = field(default_factory=list)
    pools: dict[str, Pool] = field(default_factory=dict)
    skipping: list[tuple[Task, list[Skipped]]] = field(default_factory=list)

    # What is left out, in whole or in part.
    paused: int = 0
    unplannable: int = 0
    beyond_limit: int = 0
    cut_short: list[str] = field(default_factory=list)


def look_ahead(project: Project, length: timedelta, now: datetime) -> Outlook:
    """The tasks that are due soonest come first, for as long as the limits allow."""
    width = next(step for step in STEPS if length.total_seconds() <= step * MOST_STEPS)
    start, end = now.timestamp(), (now + length).timestamp()
    inner = range(round_down(start, width) + width, round_up(end, width), width)
    outlook = Outlook([start, *inner, end])

    existing = Task.objects.existing().filter(project=project)
    is_due = Q(next_at__lte=now + length)  # A paused task's is the end of its pause.
    counts = existing.aggregate(
        due=Count("pk", filter=is_due),
        idle=Count("pk", filter=Q(paused=True) & ~is_due),
        broken=Count("pk", filter=Q(paused=False) & ~Q(schedule_error="")),
    )
    outlook.paused, outlook.unplannable = counts["idle"], counts["broken"]
    soonest = existing.filter(is_due).order_by("next_at", "pk").select_related("definition")
    tasks = list(soonest[:MOST_TASKS])

    forecaster = _Forecaster(project, tasks, outlook, now)
    taken = 0
    while taken < len(tasks) and forecaster.cost < MOST_DUE_TIMES:
        forecaster.add(tasks[taken])
        taken += 1
    outlook.beyond_limit = max(0, counts["due"] - taken)
    return outlook


class _Forecaster:
    def __init__(
        self, project: Project, tasks: Sequence[Task], outlook: Outlook, now: datetime
    ) -> None:
        self.cost = 0
        self._project, self._outlook, self._now = project, outlook, now
        self._exclusions = Exclusions(tasks)
        self._capacity = Capacity(now)
        self._durations = _durations(project, {task.name for task in tasks}, now)
        self._known_times: dict[str, DueTimes] = {}
        self._executing = defaultdict(list)
        for task_id, started_at in Attempt.objects.open().values_list("run__task", "started_at"):
            self._executing[task_id].append(started_at.timestamp())

    def add(self, task: Task) -> None:
        try:
            times, skipped, is_whole = self._due_times(task)
        except ValueError:
            self._outlook.unplannable += 1
            return
        self.cost += len(times) + 1
        if not is_whole:
            self._outlook.cut_short.append(task.name)
        duration = self._durations.get(task.name)
        usual = self._play(task, times, duration.p50 if duration else ASSUMED_DURATION)
        slow = self._play(task, times, duration.p95) if duration else usual
        if usual.runs >= usual.runs_left:  # After its last run, there is nothing to skip.
            last_start = max((block.start for block in usual.blocks), default=0)
            skipped = [each for each in skipped if each.first.timestamp() < last_start]
        if skipped:
            self._outlook.skipping.append((task, skipped))
        if not usual.blocks:
            return
        spec = task.spec
        pool = self._pool(targets.of_job(spec))
        is_broadcast = RunKind.of(spec) is RunKind.BROADCAST
        nodes = len(self._capacity.takers(targets.of_spec(spec), "")) if is_broadcast else 1
        pool.add(task.name, usual.blocks, max(1, nodes))
        self._outlook.lanes.append(Lane(task.name, pool.target, duration, usual, slow))

    def _due_times(self, task: Task) -> DueTimes:
        spec, edges = task.spec, self._outlook.edges
        if not (schedule := task.schedule) or not task.next_at:
            return DueTimes([], [], True)
        after = max(self._now, task.next_at - TICK).timestamp()
        # Many tasks share a cron expression, whose times are the costly ones to work out.
        key = repr((spec.cron or task.pk, spec.dialect, spec.timezone, spec.start_at, spec.end_at))
        key += repr((spec.calendars, after))
        if key not in self._known_times:
            # A due time at an edge belongs to the column that starts there.
            cuts = [edge - 0.001 for edge in edges[1:-1]]
            blackouts = self._exclusions.of(task)
            found = self._known_times[key] = due_times(schedule, blackouts, after, cuts, edges[-1])
            self.cost += COST_OF_FINDING * (len(found.allowed) + len(found.skipped))
        return self._known_times[key]

    def _play(self, task: Task, times: list[Due], duration: float) -> Simulation:
        delay = jitter.delay(self._project.name, task.name, task.spec.jitter).total_seconds()
        runs_left = math.inf if task.runs_left is None else task.runs_left
        simulation = Simulation(task.spec, max(round(duration, 3), 0.01), delay, runs_left)
        for started in self._executing[task.pk]:
            simulation.carry_on(started, self._now.timestamp())
        simulation.play(times)
        return simulation

    def _pool(self, target: str) -> Pool:
        pools = self._outlook.pools
        if target not in pools:
            pools[target] = Pool(target, sum(n.slots for n in self._capacity.takers(target, "")))
        return pools[target]


def _durations(project: Project, names: set[str], now: datetime) -> dict[str, Percentiles]:
    found: dict[str, Percentiles] = {}
    end = round_down(now.timestamp(), DAY) + DAY
    for days in HISTORY_DAYS:
        period = Period(end - (days + 1) * DAY, end, DAY, DAY)
        tallies = reports.tallies(project, Scope.TASK, period, names - found.keys())
        found |= {name: length for name, tally in tallies.items() if (length := tally.duration)}
    return found
