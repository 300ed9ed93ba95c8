"""The record of what runs were told to do, and by whom. `control` writes it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from tickwork.core.audit import audit, audit_states
from tickwork.core.db.database import BATCH_SIZE
from tickwork.core.models import Run, Signal, SignalKind, Wanted

_AUDITED_AS = {
    SignalKind.PAUSED: "run.pause",
    SignalKind.RESUMED: "run.resume",
    SignalKind.STOPPED: "run.stop",
    SignalKind.WITHDRAWN: "run.withdraw",
}
_STOPS = (SignalKind.STOPPED, SignalKind.REPLACED, SignalKind.TIMED_OUT)


def record(
    run_ids: Iterable[int], kind: SignalKind, now: datetime, *, by: str = "", reason: str = ""
) -> None:
    rows = [Signal(run_id=pk, kind=kind, sent_by=by, reason=reason, sent_at=now) for pk in run_ids]
    Signal.objects.bulk_create(rows, batch_size=BATCH_SIZE)


def record_request(run: Run, kind: SignalKind, by: str, now: datetime) -> None:
    """A signal that someone sent, which the audit log keeps too. `run` is as they found it."""
    record([run.pk], kind, now, by=by)
    subject, found = audit_states.subject_of(run), {"state": run.state}
    audit.record(_AUDITED_AS[kind], subject, project=run.project, by=by, now=now, before=found)


def sent_to(runs: Sequence[Run]) -> dict[int, list[Signal]]:
    """By run, oldest first: its own signals, and its ancestors' from before it ended."""
    parent_of = {run.pk: run.parent_id for run in runs}
    while unread := {pk for pk in parent_of.values() if pk and pk not in parent_of}:
        parent_of |= dict.fromkeys(unread)
        parent_of.update(Run.objects.filter(pk__in=unread).values_list("pk", "parent"))
    by_run = defaultdict(list)
    for signal in Signal.objects.filter(run__in=parent_of):
        by_run[signal.run_id].append(signal)

    def reaching(run: Run) -> list[Signal]:
        found, above = list(by_run[run.pk]), run.parent_id
        while above:
            found += [signal for signal in by_run[above] if _has_reached(signal, run)]
            above = parent_of[above]
        return sorted(found, key=lambda signal: signal.pk)

    return {run.pk: reaching(run) for run in runs}


def _has_reached(signal: Signal, step: Run) -> bool:
    """A stop passes by a step that cleans up."""
    is_spared = signal.kind in _STOPS and step.wanted != Wanted.STOPPED
    return not is_spared and signal.sent_at <= (step.finished_at or signal.sent_at)
