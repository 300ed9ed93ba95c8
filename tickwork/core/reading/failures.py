"""The tasks whose latest result is bad, and what their runs last printed."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from django.db.models import F, Max, Min, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce, Greatest, Right
from django.db.models.lookups import GreaterThan

from tickwork.core.db import bounded
from tickwork.core.db.indexes import along, newest_first
from tickwork.core.models import (
    UNFINISHED,
    Attempt,
    Counted,
    Listing,
    LogChunk,
    Project,
    Run,
    RunState,
    Stream,
    Task,
)

BAD_STATES = (RunState.FAILED, RunState.CRASHED, RunState.MISSED)
FEW_TASKS = 100
MOST_SUSPECTS = 10_000  # With more, every task is looked at.
LONGEST_LINE = 300
_LAST_CHUNKS = 4
_LAST_CHARACTERS = 2000
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*|[\x00-\x08\x0e-\x1f\x7f]")


@dataclass(frozen=True)
class Failure:
    task: Task
    run: Run
    succeeded_at: datetime | None  # When the task last did.
    culprit_id: int  # The run whose log explains it: itself, or the first of its steps to fail.
    last_line: str
    next_try: Run | None  # A later run that has not ended.


def find(project: Project, most: int) -> tuple[list[Failure], int]:
    """The latest failures, those of paused tasks last, and how many tasks fail in all."""
    last_bad = Greatest(*map(last_run_in, BAD_STATES))
    tasks = suspects(Task.objects.existing().filter(project=project))
    results = tasks.annotate(bad=last_bad, good=last_run_in(RunState.SUCCEEDED))
    failing = results.filter(bad__gt=F("good")).values_list("paused", "bad", "good")
    ranked = sorted(failing, key=lambda row: (row[0], -row[1]))
    successes = {bad: good for _, bad, good in ranked[:most]}

    runs = Run.objects.select_related("task").in_bulk([*successes, *successes.values()])
    culprits = _culprits(successes)
    lines = _last_lines(culprits.values())
    next_tries = _next_tries([runs[pk] for pk in successes if pk in runs])
    failures = [
        Failure(
            task=run.task,
            run=run,
            succeeded_at=runs[good].finished_at if good in runs else None,
            culprit_id=culprits[bad],
            last_line=lines.get(culprits[bad], ""),
            next_try=next_tries.get(run.task_id),
        )
        for bad, good in successes.items()
        if (run := runs.get(bad)) and run.task
    ]
    return failures, len(ranked)


def is_failing() -> Q:
    """For a query of tasks. It costs four looks at an index for each, so see `suspects`."""
    return Q(GreaterThan(Greatest(*map(last_run_in, BAD_STATES)), last_run_in(RunState.SUCCEEDED)))


def suspects(tasks: QuerySet[Task]) -> QuerySet[Task]:
    """Narrow them to those that are marked as failing, or have had a bad run since the marking.

    The statistics move a task from the second kind to the first, so they are read in that order.
    """
    if bounded.count(tasks, FEW_TASKS) <= FEW_TASKS:
        return tasks
    uncounted = Run.objects.filter(counted=Counted.NO, finished_at__isnull=False)
    news = list(uncounted.values_list("task", "state")[:MOST_SUSPECTS])
    marked = Listing.objects.filter(is_failing__in=[True]).values_list("pk", flat=True)
    ids = {task for task, state in news if task and state in BAD_STATES}
    ids.update(marked[:MOST_SUSPECTS])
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
    return Coalesce(Subquery(runs.values("pk")[:1]), 0, output_field=Run._meta.pk)


def _culprits(run_ids: Collection[int]) -> dict[int, int]:
    failed = Run.objects.filter(parent__in=run_ids, state__in=BAD_STATES)
    first = dict(failed.values_list("parent").annotate(Min("pk")))
    return {pk: first.get(pk, pk) for pk in run_ids}


def _next_tries(failed: list[Run]) -> dict[int | None, Run]:
    def first_in(state: str) -> Subquery:
        runs = Run.objects.filter(task=OuterRef("task"), state=state)
        later = along("runs_of_task_by_state", runs.filter(pk__gt=OuterRef("pk")))
        return Subquery(later.order_by("task_id", "state", "pk").values("pk")[:1])

    rows = Run.objects.filter(pk__in=[run.pk for run in failed])
    firsts = [
        min(filter(None, ids), default=0) for ids in rows.values_list(*map(first_in, UNFINISHED))
    ]
    found = Run.objects.filter(pk__in=firsts)
    return {run.task_id: run for run in found}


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
