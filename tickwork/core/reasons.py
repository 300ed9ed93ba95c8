"""Why a run waits.

The answer is worked out when someone asks, from the limits and the nodes as they are then. A
stored one would go stale, or cost a write to every waiting run whenever a node came or went.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from tickwork.core import hold, limits
from tickwork.core.capacity import Capacity
from tickwork.core.models import Attempt, QueueEntry, Run, RunState, Stage, Wanted
from tickwork.core.words import count_of, moment, roughly


def explain(runs: Sequence[Run], now: datetime) -> dict[int, str]:
    """Each run's reason, by its id, in a fixed number of queries. Empty for one that just runs."""
    unfinished = [run for run in runs if not run.is_finished]
    reasons = {run.pk: run.reason for run in runs}
    if unfinished:
        scene = _Scene(unfinished, now)
        reasons.update((run.pk, scene.reason_of(run)) for run in unfinished)
    return reasons


class _Scene:
    def __init__(self, runs: Sequence[Run], now: datetime) -> None:
        self.now = now
        self.hold = hold.current()
        self.capacity = Capacity(now)
        self.in_use = limits.in_use({run.limit_id for run in runs})
        entries = QueueEntry.objects.filter(run__in=runs).select_related("limit")
        self.entries = {entry.pk: entry for entry in entries}
        attempts = Attempt.objects.filter(run__in=runs).select_related("node").order_by("number")
        self.last_attempts = {attempt.run_id: attempt for attempt in attempts}

    def reason_of(self, run: Run) -> str:
        attempt = self.last_attempts.get(run.pk)
        if attempt and attempt.finished_at is None:
            return self._of_executing(run, attempt)
        if run.wanted == Wanted.PAUSED:
            return run.reason
        if not (entry := self.entries.get(run.pk)):
            return ""  # It has ended or been paused since the caller read it.
        waiting = self._of_queued(entry)
        return (
            f"attempt {attempt.number} {attempt.state} ({attempt.reason}); {waiting}"
            if attempt
            else waiting
        )

    def _of_executing(self, run: Run, attempt: Attempt) -> str:
        silence = self.now - attempt.node.beat_at
        if silence > timedelta(seconds=attempt.node.lease):
            return f"node {attempt.node.name} has been silent for {roughly(silence)}"
        if run.wanted == Wanted.STOPPED:
            return f"stop requested ({run.reason})"
        if run.wanted == Wanted.PAUSED:
            return run.reason if run.state == RunState.PAUSED else "pause requested"
        return "resume requested" if run.state == RunState.PAUSED else ""

    def _of_queued(self, entry: QueueEntry) -> str:
        if entry.not_before and entry.not_before > self.now:
            return f"waiting until {moment(entry.not_before)}"
        if self.hold:
            note = f": {self.hold.reason}" if self.hold.reason else ""
            return f"every node was put on hold by {self.hold.placed_by}{note}"
        if lack := self.capacity.lack_of_nodes(entry.target, entry.user):
            return lack
        if entry.stage == Stage.PARKED:
            return self._of_parked(entry)
        return self.capacity.lack_of_slots(entry.target, entry.user) or "about to start"

    def _of_parked(self, entry: QueueEntry) -> str:
        capacity, used = entry.limit.capacity or 0, self.in_use.get(entry.limit_id, 0)
        ahead = (
            f"{count_of(used, 'run')} of the task to end" if used >= capacity else "earlier runs"
        )
        return f"waiting for {ahead}: its concurrency limit is {capacity}"
