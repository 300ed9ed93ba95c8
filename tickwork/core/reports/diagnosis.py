"""Why a task is not running now, and when it will. Nothing here changes anything."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from tickwork.common.command_lines import command_line
from tickwork.common.words import moment, roughly
from tickwork.core import queue
from tickwork.core.cluster.capacity import Capacity
from tickwork.core.db import bounded
from tickwork.core.db.indexes import along
from tickwork.core.definitions import holiday_coverage, watched
from tickwork.core.models import Hold, QueueEntry, Run, RunState, Task
from tickwork.core.planning import hold, loads
from tickwork.core.planning.due_times import grace_of
from tickwork.core.planning.exclusions import Exclusions
from tickwork.core.planning.loads import Load
from tickwork.core.planning.stalls import Stalls
from tickwork.core.projects import grants
from tickwork.core.reports import next_runs, reasons, start_events
from tickwork.core.reports.contention import Contention, beyond_quota
from tickwork.core.reports.next_runs import NextRun
from tickwork.core.sql import backlog, targets
from tickwork.core.sql.needs import Needs
from tickwork.schedules import format_duration
from tickwork.spec import jitter
from tickwork.spec.kinds import RunKind
from tickwork.spec.resources import ResourceRequest
from tickwork.spec.task import TaskSpec

_AFTER_A_STALL = {
    "skip": "are missed",
    "once": "are missed, but for the latest",
    "all": "stay queued, up to max_queued",
}
MOST_RUNS = 5
SKIPS_TOLD = 3
# A trigger plans a due time within a moment. Later than this, none is at work.
OVERDUE = timedelta(seconds=10)
_MOST_TELLING_FIRST = (RunState.RUNNING, RunState.PAUSED, RunState.QUEUED, RunState.WAITING)


@dataclass(frozen=True)
class Diagnosis:
    summary: str
    outlook: str
    next_run: NextRun
    obstacles: list[str]
    runs: list[Run]  # The first few unfinished ones.
    unfinished: int  # See `bounded.count`.
    last_run: Run | None

    @property
    def next_at(self) -> datetime | None:
        return self.next_run.at


def diagnose(task: Task, now: datetime) -> Diagnosis:
    in_order = along("runs_of_task_by_state", task.runs.without_node_runs())
    ids = in_order.order_by("task_id", "state", "pk").values_list("pk", flat=True)
    first = [pk for state in _MOST_TELLING_FIRST for pk in ids.filter(state=state)[:MOST_RUNS]]
    last = backlog.last_finished(task.runs.without_node_runs(), 1)
    found = Run.objects.prefetch_related("project", "task").in_bulk(first[:MOST_RUNS] + last)
    runs = [found[pk] for pk in first if pk in found]
    unfinished = bounded.count(in_order.unfinished())
    next_run, outlook = _outlook(task, now)
    next_at = next_run.at
    return Diagnosis(
        summary=_of_run(task, runs[0], now) if runs else _of_idle(task, next_at, now),
        outlook=" ".join([outlook, *_of_events(task)]),
        next_run=next_run,
        obstacles=[
            *start_events.problems_of(task, now),
            *_obstacles(task, now, is_idle=not unfinished),
            *(_crowding(task, now) if next_at and not task.spec.ping else []),
        ],
        runs=runs,
        unfinished=unfinished,
        last_run=found.get(last[0]) if last else None,
    )


def lacks_of_nodes(task: Task, capacity: Capacity) -> list[str]:
    """Why no node would take the task's runs, or those of its steps."""
    needs = Needs()
    wishes = dict.fromkeys(
        (
            targets.of_spec(spec),
            spec.user or "",
            ResourceRequest.of(spec, is_node_run=True).amount,
            needs.of(spec, task.project_id),
        )
        for spec in _jobs(task)
    )
    return list(dict.fromkeys(lack for wish in wishes if (lack := capacity.lack_of_nodes(*wish))))


def _jobs(task: Task) -> list[TaskSpec]:
    if RunKind.of(task.spec) is RunKind.WATCHED:
        return []
    if RunKind.of(task.spec) is not RunKind.WORKFLOW:
        return [task.spec]
    return [step.spec for step in task.definition.steps.all() if step.spec.routines]


def describe_hold(placed: Hold) -> str:
    note = f" ({placed.reason})" if placed.reason else ""
    return f"{placed.placed_by} has put every node on hold{note}"


def _of_run(task: Task, run: Run, now: datetime) -> str:
    reason = reasons.explain([run], now)[run.pk]
    tail = f": {reason}." if reason else "."
    if run.state == RunState.RUNNING:
        return f"{task.name} is running, as run {run.pk}{tail}"
    return f"{task.name} is not running. Its run {run.pk} is {run.state}{tail}"


def _of_idle(task: Task, next_at: datetime | None, now: datetime) -> str:
    if task.paused:
        who = f" by {task.paused_by}" if task.paused_by else ""
        when = f" at {moment(task.paused_at)}" if task.paused_at else ""
        note = f" ({task.pause_reason})" if task.pause_reason else ""
        why = f"it was paused{who}{when}{note}"
    elif ping := task.spec.ping:
        grace = format_duration(ping.grace)
        return f"{task.name} runs elsewhere. It must ping within {grace} of each due time."
    elif next_at:
        why = (
            "it is not due yet" if next_at > now else "it is due, and no trigger has queued it yet"
        )
    elif task.spec.on:
        why = "it waits for an event"
    else:
        why = "nothing is queued, and no due time is ahead"
    return f"{task.name} is not running: {why}."


def _outlook(task: Task, now: datetime) -> tuple[NextRun, str]:
    """The next due time that is to run, and a sentence on it or on why there is none."""
    try:
        if why := _why_never(task):
            return NextRun(), why
    except ValueError as error:
        return NextRun(), f"Its schedule must be mended: {error}"
    run = next_runs.once_planned(task, Exclusions([task]))
    if run.problem:
        return run, f"Its schedule must be mended: {run.problem}"
    passed_over = "".join(f"{each} " for each in run.skipped[:SKIPS_TOLD])
    if run.skipped[SKIPS_TOLD:]:
        passed_over += f"So will all others up to {moment(run.skipped[-1].last)}. "
    if (due := run.at) is None:
        return run, f"{passed_over}No {'later ' if passed_over else ''}due time was found."
    distance = f"in {roughly(due - now)}" if due > now else f"{roughly(now - due)} ago"
    noun = "run" if passed_over else "due time"
    words = f"{passed_over}Its next {noun} is {moment(due)}, {distance}."
    if task.paused and task.paused_until:
        words = f"Its pause ends at {moment(task.paused_until)}. {words}"
    if task.spec.jitter:
        delay = jitter.delay(task.project.name, task.name, task.spec.jitter)
        words += f" Its jitter delays the start by {roughly(delay)}."
    return run, f"{words} {holiday_coverage.warning(task, due, due)}".rstrip()


def _of_events(task: Task) -> Iterator[str]:
    if not task.spec.on:
        return
    yield f"It runs when {start_events.in_words(task)}."
    if task.paused:
        resume = command_line("tasks", "resume", task.name, project=task.project.name)
        yield f"Events are skipped until it is resumed (`{resume}`)."
    yield from start_events.awaited(task)
    for last in start_events.recent(task, 1)[:1]:
        yield f"Its last event, at {moment(last.at)}, was {last.summary} ({last.result})."


def _why_never(task: Task) -> str:
    spec = task.spec
    if task.schedule_error:
        return f"Its schedule must be mended: {task.schedule_error}"
    if task.schedule is None and spec.on:
        return "It has no schedule."
    if task.schedule is None:
        run = command_line("run", task.name, project=task.project.name)
        return f"It has no schedule, and runs on request: {run}"
    if task.runs_left == 0:
        return f"It has used up its max_runs of {spec.max_runs:,}."
    if task.paused and not task.paused_until:
        resume = command_line("tasks", "resume", task.name, project=task.project.name)
        return f"It has no due times until it is resumed: {resume}"
    if task.next_at or task.awaited_at:
        return ""
    if spec.at:
        return f"Its one due time, {moment(spec.at)}, has passed."
    if spec.end_at:
        return f"It has no more due times before its end_at, {moment(spec.end_at)}."
    return "Its schedule has no more due times."


def _obstacles(task: Task, now: datetime, *, is_idle: bool) -> Iterator[str]:
    if task.spec.ping:
        return
    if twice := watched.runs_twice(task, watched.watches_of([task]).get(task.pk), now):
        yield twice
    if placed := hold.current():
        yield f"{describe_hold(placed)}; end that with: tickwork release"
    capacity = Capacity(now)
    lasting = [problem for _, problem in grants.problems(task.project, task.spec)]
    lasting += lacks_of_nodes(task, capacity)
    entries = _entries_if_queued(task, now)
    lasting += filter(None, map(beyond_quota, entries))
    yield from dict.fromkeys(lasting)
    # A run of its own has a reason already, and may itself hold what the next would wait for.
    if is_idle and not lasting:
        waits = filter(None, map(Contention(entries, capacity).reason_of, entries))
        yield from (f"a run queued now would be {wait}" for wait in dict.fromkeys(waits))
    if task.next_at and now - task.next_at > OVERDUE:
        yield f"no trigger has planned it for {roughly(now - task.next_at)}; run: tickwork doctor"


def _entries_if_queued(task: Task, now: datetime) -> list[QueueEntry]:
    """Unsaved places at the end of the line: one for each kind of need that a run would have."""
    is_workflow = RunKind.of(task.spec) is RunKind.WORKFLOW
    specs = [task.spec, *_jobs(task)] if is_workflow else _jobs(task)
    needs = Needs()
    places = [
        {**queue.placement(spec, needs.of(spec, task.project_id)), "rank": -spec.priority}
        for spec in specs
    ]
    kinds = {tuple(place.values()): place for place in places}.values()
    return [QueueEntry(pk=sys.maxsize, project=task.project, due_at=now, **kind) for kind in kinds]


def _crowding(task: Task, now: datetime) -> Iterator[str]:
    spec, load = task.spec, loads.of_tasks([task], now)[task.pk]
    if load.queued and Stalls(now).of(task):
        grace = format_duration(grace_of(spec).total_seconds())
        fate = _AFTER_A_STALL[spec.misfire]
        yield f"due times that cannot start within {grace} {fate} (misfire: {spec.misfire})"
    elif _is_at_concurrency(task, load, now):
        yield (
            f"due times are skipped while it is at its concurrency of {spec.concurrency:,} "
            "(overlap: skip)"
        )
    elif load.queued >= spec.max_queued:
        yield f"due times are skipped while its queue is full (max_queued {spec.max_queued:,})"


def _is_at_concurrency(task: Task, load: Load, now: datetime) -> bool:
    most = task.spec.concurrency if task.spec.overlap == "skip" else None
    return most is not None and load.overlapping >= most and not Stalls(now).of(task)
