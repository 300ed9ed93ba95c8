"""What a task with MAILTO prints, sent after each run as cron would mail it."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from django.db.models import Q

from tickwork.core.alerts import cases, incidents, outbox
from tickwork.core.alerts.mailto import ONLY_FAILURES
from tickwork.core.alerts.outbox import Audience
from tickwork.core.models import (
    Alert,
    AlertEvent,
    Attempt,
    Delivery,
    DeliveryState,
    LogChunk,
    Run,
    RunState,
    Stream,
)

_GAP_NOTICE = "bytes of output"  # What the log says in place of output that it could not keep.


def may_have_some(attempt: Attempt) -> bool:
    """Whether its run has ended, and its output is to be sent. This costs no query."""
    run = attempt.run
    env = run.definition.spec.env
    if not (env.get("MAILTO") and run.task_id and run.is_finished and attempt.node_id):
        return False
    is_spared = run.state == RunState.SUCCEEDED and ONLY_FAILURES in env.items()
    return attempt.log_chunks != 0 and not is_spared


def announce(subjects: Sequence[tuple[str, Run]], now: datetime) -> None:
    """Call it once the runs' other alerts are in the outbox. Each run has its task's subject."""
    by_project = defaultdict(list)
    for subject, run in subjects:
        by_project[run.project_id].append((subject, run))
    for project_id, its_runs in by_project.items():
        audience = Audience(project_id, now)
        for subject, run in its_runs:
            _announce(audience, subject, run, now)


def _announce(audience: Audience, subject: str, run: Run, now: datetime) -> None:
    case = cases.of_run(run)
    case["task"], case["tags"] = run.definition.task_name, list(run.definition.spec.tags)
    asking = [c for c in audience.channels if c.wants(AlertEvent.OUTPUT)]
    if not (asking := [channel for channel in asking if cases.is_routed(case, channel)]):
        return
    carriers = _add_to_messages([channel.pk for channel in asking], subject, run, now)
    if not (asking := [channel for channel in asking if channel.pk not in carriers]):
        return
    subject = f"output:{run.definition.task_name}"  # No failure waits in line behind it.
    ending = "succeeded" if run.state == RunState.SUCCEEDED else f"{run.state}: {run.reason}"
    alert = Alert.objects.create(
        project_id=run.project_id,
        event=AlertEvent.OUTPUT,
        subject=subject,
        incident_key=incidents.new_key(run.project, subject, AlertEvent.OUTPUT),
        summary=f"Output of {run.definition.task_name}, which {ending}",
        cases=[case],
        opened_at=now,
        seen_at=now,
        closed_at=now,
    )
    outbox.post([audience.message(alert, channel) for channel in asking])


def _add_to_messages(channel_ids: list[int], subject: str, run: Run, now: datetime) -> set[int]:
    """A message that this ending has caused carries the output too. Return their channels."""
    if run.state not in (RunState.SUCCEEDED, RunState.FAILED):
        return set()  # The log of a crash may never come, and its alert must not wait.
    pending = Delivery.objects.filter(state=DeliveryState.PENDING, subject=subject)
    carriers = set()
    for delivery in pending.filter(channel__in=channel_ids, created_at=now, tries=0):
        if [case["run"] for case in delivery.message["cases"]] == [run.pk]:
            delivery.message["with_output"] = True
            delivery.save(update_fields=["message"])
            carriers.add(delivery.channel_id)
    return carriers


def is_empty(attempt: Attempt) -> bool:
    """Whether the task printed nothing, so that its log has at most Tickwork's own notices."""
    if attempt.log_expired or (attempt.log_chunks and not attempt.log_complete):  # type: ignore[attr-defined]
        return False
    printed = ~Q(stream=Stream.SYSTEM) | Q(text__contains=_GAP_NOTICE)
    return not LogChunk.objects.filter(printed, attempt=attempt).exists()
