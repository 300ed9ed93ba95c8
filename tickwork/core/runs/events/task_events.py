"""The events that the end of a run is for the tasks that listen to its task."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import QuerySet

from tickwork.common.digests import digest
from tickwork.core.models import AwaitedSuccess, EventInput, Listener, Run, RunState, Task
from tickwork.core.models.runs import BAD_STATES
from tickwork.core.runs import launch
from tickwork.core.runs.changes import Changes
from tickwork.core.runs.events import consent
from tickwork.core.runs.events.intake import Due, Intake, NewEvent
from tickwork.core.store import artifacts
from tickwork.schedules import ScheduleError, load_zone
from tickwork.spec.on import On, TaskRef

STATES: dict[str, tuple[str, ...]] = {
    "success": (RunState.SUCCEEDED,),
    "failure": BAD_STATES,
    "always": (RunState.SUCCEEDED, *BAD_STATES, RunState.STOPPED),
}


class _Ended(NamedTuple):
    run: Run
    ref: TaskRef
    due: Due


def announce(ended: Sequence[Run], store: Callable[[Changes], object], now: datetime) -> None:
    """Call in the transaction that has ended these runs."""
    heard = [
        run
        for run in ended
        if run.task_id and run.may_have_listeners and run.state in STATES["always"]
    ]
    if not (heard and (pairs := _with_listeners(heard))):
        return
    intake = Intake({task_id for _, task_id in pairs}, now, may_wait=False)
    # After those locks, so that a consent which was withdrawn meanwhile is seen.
    rows = Task.objects.select_related("project", "definition")
    sources = rows.in_bulk({run.task_id for run, _ in pairs})
    events: list[NewEvent] = []
    for run, task_id in pairs:
        source, task = sources[run.task_id], intake.tasks[task_id]
        if consent.is_given(source, task.project) and not task.deleted_at:
            ref = TaskRef(source.project.name, source.name)
            events += _events(task, _Ended(run, ref, _due_of(run)))
    intake.record(events, store)


def _with_listeners(runs: Sequence[Run]) -> list[tuple[Run, int]]:
    rows = Listener.objects.filter(source__in={run.task_id for run in runs})
    listeners: dict[tuple[int | None, str], set[int]] = {}
    for source, when, task_id in rows.values_list("source", "when", "task"):
        for state in STATES[when]:
            listeners.setdefault((source, state), set()).add(task_id)
    return [(run, pk) for run in runs for pk in sorted(listeners.get((run.task_id, run.state), ()))]


def _due_of(run: Run) -> Due:
    name = launch.timezone_of(run)
    try:
        local = run.due_at.astimezone(load_zone(name))
    except ScheduleError:  # This node's list of zones may be an older one.
        local = run.due_at.astimezone(UTC)
    return Due(run.due_at, name, local.date().isoformat(), run.outermost.is_backfill)


def _events(task: Task, ended: _Ended) -> Iterator[NewEvent]:
    """One at most, however many of the task's entries match."""
    found = []
    for entry in task.spec.on:
        sources = entry.sources(task.project.name)
        if ended.ref in sources and ended.run.state in STATES[entry.when]:
            together = _together(task, sources, ended) if sources[1:] else [ended]
            found += [(entry, together)] if together else []
    for entry, together in sorted(found, key=lambda each: -len(each[1]))[:1]:
        yield _event(task, entry, ended, together)


def entry_digest(sources: Sequence[TaskRef]) -> str:
    return digest(" ".join(sorted(map(str, set(sources)))))


def _together(task: Task, sources: Sequence[TaskRef], ended: _Ended) -> list[_Ended]:
    """Note a success. If it is the last that was awaited for its date, return them all."""
    key: dict[str, Any] = {"task": task, "entry": entry_digest(sources), "due_date": ended.due.date}
    own, is_first = AwaitedSuccess.objects.update_or_create(
        {"source": ended.run, "is_used": False},
        source_name=str(ended.ref),
        due_at=ended.due.at,
        **key,
    )
    noted, found, used = AwaitedSuccess.objects.filter(**key), [], [own.pk]
    for ref in dict.fromkeys(sources):
        if ref == ended.ref:
            found.append(ended)
            continue
        row = _partner(noted.filter(source_name=str(ref)), own, is_again=not is_first)
        if not (row and row.source.task and consent.is_given(row.source.task, task.project)):
            return []
        found.append(_Ended(row.source, ref, _due_of(row.source)))
        used.append(row.pk)
    AwaitedSuccess.objects.filter(pk__in=used).update(is_used=True)
    return found


def _partner(
    others: QuerySet[AwaitedSuccess], own: AwaitedSuccess, *, is_again: bool
) -> AwaitedSuccess | None:
    """Another task's success for the very same time, or else its latest of that date.

    That one counts once, so that hourly tasks give one event an hour. But work that was done
    before, and is done again, is passed on again. Two times at which both tasks are due are never
    joined, as their runs may end in any order.
    """
    rows = others.select_related("source")
    if same := rows.filter(due_at=own.due_at).first():
        return same
    latest = rows.order_by("-due_at").first()
    if not latest or (latest.is_used and not is_again):
        return None
    await_their_own = _is_due(latest.source.task, own.due_at) and _is_due(
        own.source.task, latest.due_at
    )
    return None if await_their_own else latest


def _is_due(task: Task | None, at: datetime) -> bool:
    try:
        schedule = task.schedule if task and not task.paused else None
    except ScheduleError:
        return False
    return schedule is not None and schedule.next_after(at - timedelta(microseconds=1)) == at


def _event(task: Task, entry: On, last: _Ended, together: Sequence[_Ended]) -> NewEvent:
    project, state = task.project.name, last.run.state
    runs = [f"run {each.run.pk} of {each.ref.seen_from(project)}" for each in together]
    verb = f"was {state}" if state in (RunState.MISSED, RunState.STOPPED) else state
    due = max((each.due for each in together), key=lambda due: due.at)
    return NewEvent(
        task.pk,
        entry,
        f"{' and '.join(runs)} {verb}",
        details={"task": last.ref.seen_from(project), "run_id": str(last.run.pk), "state": state},
        due=due._replace(is_backfill=last.due.is_backfill),
        inputs=[_input_of(each) for each in together],
    )


def _input_of(ended: _Ended) -> EventInput:
    run = ended.run
    if run.attempt_count and "_has_artifacts" not in vars(run):  # Once, however many tasks listen.
        listing = artifacts.in_folders({"": run.pk})
        vars(run)["_has_artifacts"] = bool(listing.files or listing.expired)
    return EventInput(
        source_id=run.pk,
        source_name=str(ended.ref),
        outputs=run.outputs,
        has_artifacts=vars(run).get("_has_artifacts", False),
    )
