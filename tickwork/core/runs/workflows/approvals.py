"""An approval's row and its alert follow its run, which is `waiting` and has no attempt.

Each function takes locked runs, and passes by those that are no approvals. See `decisions` too.
"""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from tickwork.core.accounts import requesters
from tickwork.core.alerts import approvals as alerts
from tickwork.core.alerts.endings import TEST_RUN
from tickwork.core.db.database import batches
from tickwork.core.models import Approval, Run, Wanted
from tickwork.spec.approval_step import ApprovalTerms


def ask(run: Run, terms: ApprovalTerms, value_of: Callable[[str], str], now: datetime) -> None:
    """Its turn has come. The caller saves the run."""
    whole, is_paused = run.outermost, run.wanted == Wanted.PAUSED
    approval = Approval.objects.create(
        run=run,
        project_id=run.project_id,
        outermost=whole,
        role=terms.role,
        message=terms.filled_message(value_of),
        barred={} if terms.allow_requester else _requesters_of(whole),
        times_out_at=now + timedelta(seconds=terms.timeout) if terms.timeout else None,
        paused_at=now if is_paused else None,
    )
    run.started_at = now
    if not is_paused:
        alerts.announce(approval, now)


def _requesters_of(run: Run) -> dict[str, list[str]]:
    """With those of the runs that it repeats, or a rerun by another would lift the rule."""
    names, earlier = {run.requested_by}, run.rerun_of_id
    while (
        row := Run.objects.filter(pk=earlier or 0).values_list("requested_by", "rerun_of").first()
    ):
        name, earlier = row
        names.add(name)
    return requesters.identify(
        {name.removesuffix(TEST_RUN) for name in names} - {""}, run.project_id
    )


def pause(runs: Iterable[Run], clock: Callable[[], datetime]) -> None:
    if asked := _asked(runs):
        Approval.objects.filter(pk__in=asked, paused_at=None).update(paused_at=clock())


def resume(runs: Iterable[Run], now: datetime) -> None:
    for approval in Approval.objects.filter(pk__in=_asked(runs)):
        if approval.times_out_at and approval.paused_at:
            approval.times_out_at += now - approval.paused_at
        approval.paused_at = None
        approval.save(update_fields=["times_out_at", "paused_at"])
        alerts.announce(approval, now)  # Its turn may have come during the pause.


def close(ended: Iterable[Run], now: datetime) -> None:
    for run_ids in batches(_asked(ended)):
        Approval.objects.filter(pk__in=run_ids).update(is_pending=False)
        alerts.close(run_ids, now)


def _asked(runs: Iterable[Run]) -> list[int]:
    return [run.pk for run in runs if run.is_approval and run.started_at]
