"""The alert that an approval is awaited. Each has its own, which is open until its step ends."""

from collections.abc import Sequence
from datetime import datetime

from tickwork.core.alerts import cases, raising
from tickwork.core.alerts.endings import can_alert, name_of
from tickwork.core.db.database import batches
from tickwork.core.models import AlertEvent, Approval


def announce(approval: Approval, now: datetime) -> None:
    """Only once, however often it is paused and resumed."""
    step, whole = approval.run, approval.outermost
    if not can_alert(whole) or raising.ongoing().filter(subject=_subject(step.pk)).exists():
        return
    summary = f"{name_of(whole)} waits for approval at step {step.step}{approval.for_item}"
    summary += f": {approval.message}" if approval.message else ""
    case = cases.of_run(step, f"waiting for approval by an {approval.role}")
    trouble = raising.Trouble(step.project_id, _subject(step.pk), summary, [case])
    raising.tell(raising.note(AlertEvent.APPROVAL, [trouble], now), now)


def close(run_ids: Sequence[int], now: datetime) -> None:
    for subjects in batches(list(map(_subject, run_ids))):
        raising.close(raising.ongoing().filter(subject__in=subjects), now)


def _subject(run_id: int) -> str:
    return f"approval:{run_id}"
