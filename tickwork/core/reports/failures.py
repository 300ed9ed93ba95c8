"""The tasks that fail, the one-off runs that have failed, and what their runs last printed."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Max, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce, NullIf, Right

from tickwork.core.alerts.failing import first_id, is_failing, standing_failure
from tickwork.core.db import bounded
from tickwork.core.db.indexes import along, newest_first
from tickwork.core.logs import escapes
from tickwork.core.models import (
    UNFINISHED,
    Attempt,
    Counted,
    Listing,
    LogChunk,
    OpenFailure,
    Project,
    Run,
    RunState,
    Stream,
    Task,
)
from tickwork.core.models.runs import BAD_STATES
from tickwork.core.runs import open_failures
from tickwork.core.runs.workflows import family

FEW_TASKS = 100
MOST_SUSPECTS = 10_000  # With more, every task is looked at.
LONGEST_LINE = 300
_LAST_CHUNKS = 4
_LAST_CHARACTERS = 2000
_ESCAPES = re.compile(rf"{escapes.SEQUENCE}|[\x00-\x08\x0e-\x1f\x7f]")


@dataclass(frozen=True)
class Failure:
    run: Run
    culprit_id: int  # The run whose log explains it: itself, or the first of its steps to fail.
    last_line: str
    next_try: Run | None  # A later run that has not ended, and would make up for it.


@dataclass(frozen=True)
class FailingTask:
    task: Task
    failure: Failure  # Of its ordinary runs if they fail, and else the latest of a backfill.
    succeeded_at: datetime | None  # When the task last did.
    open_failures: int  # Of its backfills.


def find_tasks(project: Project, most: int) -> tuple[list[FailingTask], int]:
    """The latest to fail, with paused ones last, and how many tasks fail in all."""
    tasks = failing(Task.objects.existing().filter(project=project))
    of_backfills = open_failures.of_backfills(project)
    latest = of_backfills.filter(task=OuterRef("pk")).order_by("-pk").values("run")[:1]
    bad = Coalesce(NullIf(standing_failure(), 0), Subquery(latest), output_field=Run._meta.pk)
    rows = tasks.values_list("paused", bad, last_run_in(RunState.SUCCEEDED), "pk")
    ranked = sorted((row for row in rows if row[1]), key=lambda row: (row[0], -row[1]))
    successes = {bad: good for _, bad, good, _ in ranked[:most]}

    shown = of_backfills.filter(task__in=[row[3] for row in ranked[:most]])
    counts = dict(shown.values_list("task").annotate(Count("pk")))
    ends = dict(Run.objects.filter(pk__in=successes.values()).values_list("pk", "finished_at"))
    found = [
        FailingTask(task, each, ends.get(successes[each.run.pk]), counts.get(task.pk, 0))
        for each in _describe(list(successes))
        if (task := each.run.task)
    ]
    return found, len(ranked)


def find_one_offs(project: Project, most: int) -> tuple[list[Failure], int]:
    """The latest to fail, and how many there are. See `bounded.count`."""
    rows = open_failures.of_one_offs(project)
    latest = rows.order_by("-pk").values_list("run", flat=True)[:most]
    return _describe(list(latest)), bounded.count(rows)


def _describe(run_ids: list[int]) -> list[Failure]:
    runs = Run.objects.select_related("task").in_bulk(run_ids)
    culprits = family.culprits(runs)
    lines = _last_lines(culprits.values())
    next_tries = _next_tries(runs.values())
    return [
        Failure(runs[pk], culprits[pk], lines.get(culprits[pk], ""), next_tries.get(pk))
        for pk in run_ids
        if pk in runs
    ]


def failing(tasks: QuerySet[Task]) -> QuerySet[Task]:
    """Those whose ordinary runs fail, and those with an open failure of a backfill."""
    projects = list(Project.objects.values_list("pk", flat=True))
    rows = OpenFailure.objects.filter(project__in=projects, task__isnull=False)
    backfilled = set(rows.values_list("task", flat=True).distinct())
    return suspects(tasks, backfilled).filter(Q(pk__in=backfilled) | is_failing())


def suspects(tasks: QuerySet[Task], others: set[int]) -> QuerySet[Task]:
    """Narrow them to those that are marked as failing, or have had a bad run since the marking.

    The statistics move a task from the second kind to the first, so they are read in that order.
    """
    if bounded.count(tasks, FEW_TASKS) <= FEW_TASKS:
        return tasks
    uncounted = Run.objects.filter(counted=Counted.NO, finished_at__isnull=False)
    news = list(uncounted.values_list("task", "state")[:MOST_SUSPECTS])
    marked = Listing.objects.filter(is_failing__in=[True]).values_list("pk", flat=True)
    ids = {task for task, state in news if task and state in BAD_STATES}
    ids.update(marked[:MOST_SUSPECTS], others)
    return tasks if max(len(news), len(ids)) >= MOST_SUSPECTS else tasks.filter(pk__in=ids)


def mark(endings: Collection[tuple[int | None, str]]) -> None:
    """Call in the transaction that counts these endings, each a task's id and a state."""
    bad = {task for task, state in endings if task and state in BAD_STATES}
    good = {task for task, state in endings if task and state == RunState.SUCCEEDED}
    listings = Listing.objects.values_list("pk", flat=True)
    marked = set(listings.filter(pk__in=good, is_failing__in=[True]))
    # Runs end in any order, so the latest ending need not be that of the latest run.
    tasks = Task.objects.filter(is_failing(), pk__in=bad | marked)
    failing = set(tasks.values_list("pk", flat=True))
    Listing.objects.filter(pk__in=failing).update(is_failing=True)
    Listing.objects.filter(pk__in=marked - failing).update(is_failing=False)


def last_run_in(state: RunState) -> Coalesce:
    """For a query of tasks: the id of each one's last run in this state, or 0."""
    runs = newest_first(Run.objects.all(), task=OuterRef("pk"), state=state)
    return first_id(runs.values("pk"))


def _next_tries(failed: Collection[Run]) -> dict[int, Run]:
    """By the id of the failed run."""
    ordinary = [run for run in failed if run.task_id and not run.is_backfill]
    tries = _later_runs(ordinary) | _reruns([run for run in failed if run not in ordinary])
    found = Run.objects.in_bulk(tries.values())
    return {pk: found[next_try] for pk, next_try in tries.items() if next_try in found}


def _later_runs(failed: list[Run]) -> dict[int, int]:
    def first_in(state: str) -> Subquery:
        runs = Run.objects.filter(task=OuterRef("task"), state=state)
        later = along("runs_of_task_by_state", runs.filter(pk__gt=OuterRef("pk")))
        return Subquery(later.order_by("task_id", "state", "pk").values("pk")[:1])

    rows = Run.objects.filter(pk__in=[run.pk for run in failed])
    firsts = {pk: ids for pk, *ids in rows.values_list("pk", *map(first_in, UNFINISHED))}
    candidates = Run.objects.filter(pk__in=[pk for ids in firsts.values() for pk in ids if pk])
    due = dict(candidates.values_list("pk", "due_at"))
    return {
        run.pk: min(ids)
        for run in failed
        if (ids := [pk for pk in firsts.get(run.pk, []) if pk in due and due[pk] >= run.due_at])
    }


def _reruns(failed: list[Run]) -> dict[int, int]:
    """No index has what a run repeats, but a rerun keeps its due time."""
    alike = Run.objects.filter(due_at__in={run.due_at for run in failed})
    reruns = along("runs_by_due_time", alike).filter(state__in=UNFINISHED, rerun_of__in=failed)
    return dict(reruns.values_list("rerun_of", "pk"))


def _last_lines(run_ids: Collection[int]) -> dict[int, str]:
    attempts = Attempt.objects.filter(run__in=run_ids).values_list("run").annotate(Max("pk"))
    run_of = {attempt: run for run, attempt in attempts}
    last_seq = LogChunk.objects.filter(attempt=OuterRef("pk")).order_by("-attempt_id", "-seq")
    ends = Attempt.objects.filter(pk__in=run_of).values_list(
        "pk", Subquery(last_seq.values("seq")[:1])
    )
    wanted = Q(pk__in=[])
    for attempt, seq in ends:
        wanted |= Q(attempt=attempt, seq__gt=max(0, (seq or 0) - _LAST_CHUNKS))
    chunks = LogChunk.objects.filter(wanted).exclude(stream=Stream.SYSTEM).order_by("seq")
    tails = dict.fromkeys(run_of, "")
    for attempt, text in chunks.values_list("attempt", Right("text", _LAST_CHARACTERS)):
        tails[attempt] += text
    return {run_of[attempt]: _last_line_of(tail) for attempt, tail in tails.items()}


def _last_line_of(output: str) -> str:
    lines = _ESCAPES.sub("", output).strip().splitlines()
    line = lines[-1].strip() if lines else ""
    return line if len(line) <= LONGEST_LINE else f"{line[: LONGEST_LINE - 1]}…"
