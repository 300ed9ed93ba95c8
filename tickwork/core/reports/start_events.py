"""What starts a task, what became of its events, and which tasks start which."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus
from typing import NamedTuple

from django.db.models import Max

from tickwork.common.words import count_of
from tickwork.core.definitions import listeners
from tickwork.core.models import (
    AwaitedSuccess,
    Listener,
    Project,
    Refusal,
    Run,
    RunState,
    StartEvent,
    Task,
)
from tickwork.core.reports import file_watches
from tickwork.core.runs.events import consent, task_events
from tickwork.spec.on import TaskRef

DATES_TOLD = 3


@dataclass(frozen=True)
class Happening:
    """An accepted event with its record, or some refused deliveries."""

    at: datetime
    kind: str
    summary: str
    outcome: str  # run, skipped, ignored or refused.
    reason: str
    run: Run | None = None
    status: int | None = None  # That a refused sender got.
    count: int = 1

    @property
    def result(self) -> str:
        if self.run and self.outcome == "run":
            others = self.run.count - 1
            shared = f", with {count_of(others, 'other event')}" if others else ""
            return f"run {self.run.pk}{shared}: {self.run.state}"
        return f"{self.outcome}: {self.reason}"


def recent(task: Task, most: int) -> list[Happening]:
    """The newest first. Refusals do not count, so that strangers cannot crowd the others out."""
    rows = StartEvent.objects.filter(task=task, is_copy=False).order_by("-pk")
    events = list(rows[:most])
    runs = Run.objects.in_bulk([event.run_id for event in events])
    found = [_accepted(e, runs[e.run_id]) for e in events if e.run_id in runs]  # Else just expired.
    found += map(_refused, Refusal.objects.filter(task=task).order_by("-at")[:most])
    return sorted(found, key=lambda each: each.at, reverse=True)


def _accepted(event: StartEvent, run: Run) -> Happening:
    outcome, reason = ("skipped", run.reason) if run.state == RunState.SKIPPED else ("run", "")
    return Happening(event.at, event.kind, event.summary, outcome, reason, run)


def _refused(row: Refusal) -> Happening:
    outcome = "ignored" if row.status == HTTPStatus.OK else "refused"
    return Happening(
        row.at, "webhook", row.summary, outcome, row.reason, status=row.status, count=row.count
    )


def of_runs(runs: Sequence[Run]) -> dict[int, StartEvent]:
    """By run, the event that started it: of a flurry, the last."""
    if not (ids := [run.pk for run in runs if run.event]):
        return {}
    last = StartEvent.objects.filter(run__in=ids).values("run").annotate(last=Max("pk"))
    rows = StartEvent.objects.filter(pk__in=list(last.values_list("last", flat=True)))
    return {event.run_id: event for event in rows}


def in_words(task: Task) -> str:
    """It follows the word "when". Empty for a task that no event starts."""
    return ", or when ".join(entry.describe() for entry in task.spec.on)


def problems_of(task: Task, now: datetime) -> list[str]:
    """What keeps events from reaching it."""
    if task.deleted_at:
        return []
    unheard = consent.lacking(listeners.sources_of(task.spec, task.project), task.project)
    return [
        f"the task {ref} is gone or no longer shared with this project, and starts nothing here"
        for ref in unheard
    ] + file_watches.problems(task, now)


def awaited(task: Task) -> Iterator[str]:
    """Those of the latest due dates for which only some of several tasks have succeeded."""
    project = task.project.name
    for entry in task.spec.on:
        if not (sources := entry.sources(project))[1:]:
            continue
        noted = AwaitedSuccess.objects.filter(task=task, entry=task_events.entry_digest(sources))
        dates, date = noted.order_by("-due_date").values_list("due_date", flat=True), "9999"
        for _ in range(DATES_TOLD):
            if not (date := dates.filter(due_date__lt=date).first() or ""):
                break
            uses = noted.filter(due_date=date).order_by("-due_at").values_list("is_used", flat=True)
            missing = [
                ref.seen_from(project)
                for ref in sources
                if uses.filter(source_name=str(ref)).first() is not False
            ]
            if 0 < len(missing) < len(sources):
                yield f"For {date} it still waits for {' and '.join(missing)} to succeed."


class Link(NamedTuple):
    """Another project's task is PROJECT/TASK. Of those that listen, only `PROJECT/` is told."""

    source: str
    started: str
    when: str


def links(project: Project) -> list[Link]:
    """Those in force that touch the project."""
    rows = Listener.objects.filter(kind="task").order_by("pk")
    own = [
        (TaskRef.read(source, ""), started, when)
        for source, started, when in rows.filter(task__project=project).values_list(
            "source_name", "task__name", "when"
        )
    ]
    unheard = set(consent.lacking({r for r, _, _ in own if r.project != project.name}, project))
    found = [Link(r.seen_from(project.name), *rest) for r, *rest in own if r not in unheard]
    theirs = rows.filter(source__project=project).exclude(task__project=project)
    for row in theirs.select_related("source__definition", "task__project"):
        if row.source and consent.is_given(row.source, row.task.project):
            found.append(Link(row.source.name, f"{row.task.project.name}/", row.when))
    return list(dict.fromkeys(found))


def around(task: Task) -> list[Link]:
    """The links by which it is started, and by which it starts others, however far."""
    rows = Listener.objects.filter(kind="task")
    if not (rows.filter(task=task).exists() or rows.filter(source=task).exists()):
        return []
    every, found = links(task.project), set()
    for near, far in ((0, 1), (1, 0)):
        by_name = defaultdict(list)
        for link in every:
            by_name[link[near]].append(link)
        names = [task.name]
        while names:
            reached = by_name.pop(names.pop(), [])
            found.update(reached)
            names += [link[far] for link in reached]
    return [link for link in every if link in found]
