"""A project's expiry, a batch at a time. Any monitor may do the next one.

Each kind of history is walked oldest first, from a place that is stored with the batch before.
So a round costs what has expired since the last, and only a review meets kept runs again.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from tickwork.common.names import DEFAULT
from tickwork.core.db.database import BATCH_SIZE, IDS_AT_ONCE, id_list, retrying, transactional
from tickwork.core.maintenance.retention import artifacts, measuring, removal
from tickwork.core.maintenance.retention.kept import Families
from tickwork.core.maintenance.retention.progress import Line, Meter, Place, Progress
from tickwork.core.maintenance.retention.terms import Retention, cutoff
from tickwork.core.models import AuditEntry, Project, Run, SparedLog, Sweep

RUNS_A_BATCH = 5 * IDS_AT_ONCE
REVIEW_EVERY = timedelta(hours=1)


def step(project_id: int, now: datetime) -> bool:
    """Do a batch of what is due; return whether more may be waiting."""
    if not (look := _look(project_id, now)):
        return False
    # Measured ahead of the transaction, which on SQLite locks the whole database.
    has_more = look.measure()
    if not (look.has_moved or look.next_batch()):
        return False
    try:
        return _commit(look, has_more)
    except removal.BeingCounted:
        return False


def interrupt(project: Project) -> None:
    """Call in a transaction that changes the project's terms: no batch then outlasts the old."""
    Sweep.objects.select_for_update().get_or_create(project=project)


@retrying
def _look(project_id: int, now: datetime) -> "_Look | None":
    if not (project := Project.objects.settled().filter(pk=project_id).first()):
        return None
    sweep, _ = Sweep.objects.get_or_create(project=project)
    return _Look(project, sweep, now)


@transactional
def _commit(look: "_Look", has_more: bool) -> bool:
    if not look.try_lock():
        return False
    # On a copy, as a deadlock repeats this.
    progress = look.progress.model_copy(deep=True)
    if batch := look.next_batch():
        batch(progress)
    Sweep.objects.filter(pk=look.sweep.pk).update(progress=progress.model_dump(mode="json"))
    return has_more or batch is not None


class _Look:
    """A project as it stood at the start of a step."""

    def __init__(self, project: Project, sweep: Sweep, now: datetime) -> None:
        self._project, self.sweep, self._now = project, sweep, now
        self._terms = Retention.of(project)
        self._runs = Line(Run, "runs_to_expire", "finished_at", project.pk)
        self._spared = Line(SparedLog, "spared_logs_by_age", "finished_at", project.pk)
        self.progress = progress = Progress.model_validate(sweep.progress)
        if progress.terms != (terms := self._terms.model_dump(mode="json")):
            self.progress = progress = Progress(terms=terms, reviewed_at=now)
        entries = Line(AuditEntry, "audit_by_project_and_age", "at", project.pk)
        self._audits = [(progress.audit, entries)]
        if project.name == DEFAULT:
            self._audits.append((progress.installation_audit, entries._replace(project_id=None)))

    @property
    def has_moved(self) -> bool:
        return self.progress.model_dump(mode="json") != self.sweep.progress

    @retrying
    def measure(self) -> bool:
        terms, progress, now = self._terms, self.progress, self._now
        # Not before the last review is through, or its end might never be reached.
        if abs(now - (progress.reviewed_at or now)) >= REVIEW_EVERY and not self.next_batch():
            progress.runs_swept, progress.spared_swept, progress.reviewed_at = None, None, now
        backlogs = [
            measuring.count(progress.runs, self._runs, terms.run_count, now),
            measuring.weigh(progress.logs, self._runs, terms.log_bytes, now),
            *(measuring.count(*audit, terms.audit_count, now) for audit in self._audits),
        ]
        return any(backlogs)

    def try_lock(self) -> bool:
        """False if another monitor is sweeping or has swept since, or if the terms have changed."""
        sweep = Sweep.objects.filter(pk=self.sweep.pk).select_for_update(skip_locked=True).first()
        project = Project.objects.settled().filter(pk=self._project.pk).first()
        is_as_seen = sweep and sweep.progress == self.sweep.progress
        return bool(is_as_seen and project and project.retention == self._project.retention)

    @retrying
    def next_batch(self) -> Callable[[Progress], None] | None:
        terms, progress = self._terms, self.progress
        for meter, line in self._audits:
            if entries := line.between(None, self._end(meter, terms.audit_age), BATCH_SIZE):
                return partial(self._sweep_audit, entries)
        last_run, last_log = (
            self._end(progress.runs, terms.run_age),
            self._end(progress.logs, terms.log_age),
        )
        walks = [
            (self._sweep_runs, self._runs, progress.runs_swept, last_run),
            (self._sweep_logs, self._runs, progress.logs_swept, last_log),
            (self._sweep_spared, self._spared, progress.spared_swept, last_log),
        ]
        for sweep, line, after, through in walks:
            if places := line.between(after, through, RUNS_A_BATCH):
                return partial(sweep, places)
        return None

    def _end(self, meter: Meter, age: float | None) -> Place | None:
        return meter.expired_through(cutoff(age, self._now))

    def _sweep_audit(self, places: list[Place], progress: Progress) -> None:
        AuditEntry.objects.filter(pk__in=[place.pk for place in places]).delete()

    def _sweep_runs(self, places: list[Place], progress: Progress) -> None:
        families = Families([place.pk for place in places])
        families.keep_latest(self._terms.latest_runs)
        families.keep_newest_ids()
        families.keep_awaiting_output(self._now)
        families.lock()
        families.keep_uncounted()
        families.keep_needed()
        going = families.going
        if removal.remove_logs(self._project.pk, going) and artifacts.remove(going):
            removal.remove_runs(going)
            progress.runs_swept = places[families.taken - 1]

    def _sweep_logs(self, places: list[Place], progress: Progress) -> None:
        progress.logs_swept = self._expire_logs(places) or progress.logs_swept

    def _sweep_spared(self, places: list[Place], progress: Progress) -> None:
        progress.spared_swept = self._expire_logs(places) or progress.spared_swept

    def _expire_logs(self, places: list[Place]) -> Place | None:
        """Return how far it has got; None if chunks of these runs are left."""
        families = Families([place.pk for place in places])
        families.keep_latest(1)
        families.keep_awaiting_output(self._now)
        if not removal.remove_logs(self._project.pk, families.going):
            return None
        done, kept = places[: families.taken], families.kept_heads
        SparedLog.objects.filter(run__in=id_list(pk for _, pk in done if pk not in kept)).delete()
        spared = [
            SparedLog(run_id=pk, project=self._project, finished_at=at)
            for at, pk in done
            if pk in kept
        ]
        SparedLog.objects.bulk_create(spared, ignore_conflicts=True)
        return done[-1]
