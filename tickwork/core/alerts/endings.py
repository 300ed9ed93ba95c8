"""The alerts that follow from the end of runs, written in the transaction that ends them."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from django.db.models import prefetch_related_objects

from tickwork.common.digests import digest
from tickwork.core.alerts import cases, failing, job_output, raising
from tickwork.core.alerts.outbox import Audience
from tickwork.core.alerts.raising import Trouble
from tickwork.core.models import AlertEvent, Attempt, Node, NodeState, Run, RunState, Wanted
from tickwork.core.models.runs import counts_as
from tickwork.core.sql import tasks as task_sql

# Follows the name of whoever tries a task out in the editor, and sees the outcome there.
TEST_RUN = " (test run)"
ENDED_BY_SUCCESS = (AlertEvent.FAILED, AlertEvent.CRASHED, AlertEvent.MISSED, AlertEvent.NO_SUCCESS)
_VERBS: dict[str, str] = {
    RunState.FAILED: "failed",
    RunState.CRASHED: "crashed",
    RunState.MISSED: "was missed",
}


def task_subject(task_id: int) -> str:
    return f"task:{task_id}"


def work_subject(project_id: int, work_digest: str) -> str:
    return f"work:{project_id}:{work_digest}"


def subject_of(run: Run) -> str:
    """One-off runs of the very same work count as one task."""
    if run.task_id:
        return task_subject(run.task_id)
    return work_subject(run.project_id, digest(run.definition.json))


def can_alert(run: Run) -> bool:
    """A step or a node run leaves that to its parent."""
    return run.parent_id is None and not run.requested_by.endswith(TEST_RUN)


def report(ended: Sequence[Run], now: datetime, attempts: Sequence[Attempt] = ()) -> None:
    """While all is well, this costs one query."""
    troubled = [run for run in ended if run.state in _VERBS and can_alert(run)]
    prefetch_related_objects(troubled, "definition")
    good = [run for run in ended if _is_a_success(run)]
    last_good = {subject_of(run): run for run in sorted(good, key=_order)}
    before: list[Run] = []
    after: list[Run] = []
    for run in sorted(troubled, key=_order):
        success = last_good.get(subject_of(run))
        (before if success and _order(run) < _order(success) else after).append(run)
    _raise(before, attempts, now)
    for subject in sorted(task_sql.subjects_in_trouble(list(last_good))):
        _recover(subject, last_good[subject], now)
    _raise(after, attempts, now)
    printing = [attempt.run for attempt in attempts if job_output.may_have_some(attempt)]
    job_output.announce([(subject_of(run), run) for run in printing], now)


def report_failed_cleanup(step: Run, now: datetime) -> None:
    """A stopped workflow raises no alert of its own, and may now have left something behind."""
    whole = step.outermost
    if whole.wanted == Wanted.STOPPED and can_alert(whole):
        summary = f"{name_of(whole)} was stopped, and its clean-up step {step.step} failed"
        case = cases.of_run(step)
        trouble = Trouble(
            whole.project_id, subject_of(whole), f"{summary}: {step.reason}", [case], 1
        )
        raising.tell(raising.note(AlertEvent.FAILED, [trouble], now), now)


def _is_a_success(run: Run) -> bool:
    """A step that names a task counts for that task."""
    is_whole = not run.is_node_run and bool(run.task_id or not run.parent_id)
    return run.state == RunState.SUCCEEDED and is_whole


def _order(run: Run) -> tuple[datetime, int]:
    return run.finished_at or run.due_at, run.pk


def _raise(runs: Sequence[Run], attempts: Sequence[Attempt], now: datetime) -> None:
    series: dict[str, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        series[run.state][subject_of(run)].append(run)
    for state, by_subject in sorted(series.items()):
        alerts = raising.note(state, [_trouble(*each) for each in by_subject.items()], now)
        if not (state == RunState.CRASHED and _are_of_a_crashed_node(attempts)):
            raising.tell(alerts, now)


def _are_of_a_crashed_node(attempts: Sequence[Attempt]) -> bool:
    """Then `node_crashes` tells of them all in one message."""
    nodes = {attempt.node_id for attempt in attempts if attempt.node_id}
    return Node.objects.filter(pk__in=nodes, state=NodeState.CRASHED).exists()


def _trouble(subject: str, runs: Sequence[Run]) -> Trouble:
    last = runs[-1]
    summary = f"{name_of(last)} {_VERBS[last.state]}: {last.reason}"
    count = sum(counts_as(run.state, run.count) for run in runs)
    return Trouble(last.project_id, subject, summary, [cases.of_run(last)], count)


def _recover(subject: str, run: Run, now: datetime) -> None:
    rows = raising.ongoing().filter(subject=subject, event__in=ENDED_BY_SUCCESS)
    is_for_the_past = run.is_backfill or run.rerun_of_id
    if is_for_the_past and run.task_id and failing.fails(run.task_id, run.project_id):
        rows = rows.filter(event=AlertEvent.NO_SUCCESS)  # It did other work than that which failed.
    if closed := raising.close(rows, now):
        case = cases.of_run(run)
        case["task"] = run.definition.task_name or None  # Its own, even as a step.
        summary = f"{name_of(run)} has recovered"
        Audience(run.project_id, now).tell_recovered(closed, summary, [case])


def name_of(run: Run) -> str:
    return run.definition.task_name or f"One-off run {run.pk}"
