"""The tasks whose latest result is bad, and what their runs last printed."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from django.db.models import F, Max, Min, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce, Greatest, Right

from tickwork.core.models import Attempt, LogChunk, Project, Run, RunState, Stream, Task

BAD_STATES = (RunState.FAILED, RunState.CRASHED, RunState.MISSED)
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
    tasks = Task.objects.existing().filter(project=project)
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


def last_run_in(state: RunState) -> Coalesce:
    """For a query of tasks: the id of each one's last run in this state, or 0."""
    # This reads one entry of an index. With any further condition, MariaDB may read all history.
    runs = Run.objects.filter(task=OuterRef("pk"), state=state)
    newest_first = runs.order_by("-task_id", "-state", "-pk").values("pk")
    return Coalesce(Subquery(newest_first[:1]), 0, output_field=Run._meta.pk)


def _culprits(run_ids: Collection[int]) -> dict[int, int]:
    failed = Run.objects.filter(parent__in=run_ids, state__in=BAD_STATES)
    first = dict(failed.values_list("parent").annotate(Min("pk")))
    return {pk: first.get(pk, pk) for pk in run_ids}


def _next_tries(failed: list[Run]) -> dict[int | None, Run]:
    later = Q(pk__in=[])
    for run in failed:
        later |= Q(task=run.task_id, pk__gt=run.pk)
    firsts = Run.objects.unfinished().filter(later).values("task").annotate(first=Min("pk"))
    found = Run.objects.filter(pk__in=list(firsts.values_list("first", flat=True)))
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
