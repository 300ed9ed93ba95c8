"""Expiring the versions of scripts that have been replaced, and that no run in history executed."""

from datetime import datetime

from django.db.models import F, OuterRef, Subquery

from tickwork.core.db.database import batches, retrying, transactional
from tickwork.core.db.indexes import newest_first
from tickwork.core.maintenance.retention import applies
from tickwork.core.maintenance.retention.terms import SETTLED_AFTER, Retention, cutoff
from tickwork.core.maintenance.retention.versions import next_created_at
from tickwork.core.models import Attempt, Blob, Project, ScriptVersion
from tickwork.core.runs import pins


def expire(project: Project, now: datetime) -> None:
    for batch in batches(_expired(project, now)):
        _remove(list(batch), now)


@retrying
def _expired(project: Project, now: datetime) -> list[int]:
    """A run starts with a script's latest version, so one of these cannot come into use."""
    terms = Retention.of(project)
    # Asked whether one exists, MariaDB would list the versions of all attempts in history.
    uses = newest_first(Attempt.objects.all(), script_version=OuterRef("pk"))
    pinned = pins.of_unfinished_runs(project.pk).values_list("script_version", flat=True).distinct()
    unused = (
        ScriptVersion.with_deleted.filter(script__project=project, number__lt=F("script__latest"))
        .alias(last_use=Subquery(uses.values("pk")[:1]))
        .filter(last_use__isnull=True)
        .exclude(pk__in=list(pinned))
        .annotate(replaced_at=next_created_at(ScriptVersion.with_deleted.all(), "script"))
        .filter(replaced_at__lte=now - SETTLED_AFTER)
        .order_by("-replaced_at", "-pk")
    )
    oldest_kept, total, expired = cutoff(terms.script_age, now), 0, []
    applied = applies.kept_versions(project, "script")
    rows = unused.values_list("pk", "script__name", "number", "replaced_at", "blob__size")
    for pk, name, number, replaced_at, size in rows:
        if (name, number) in applied:
            continue
        total += size
        is_too_much = terms.script_bytes is not None and total > terms.script_bytes
        if is_too_much or (oldest_kept and replaced_at <= oldest_kept):
            expired.append(pk)
    return expired


@transactional
def _remove(version_ids: list[int], now: datetime) -> None:
    versions = ScriptVersion.with_deleted.filter(pk__in=version_ids)
    # Housekeeping drops a file that no version has after a day: time for a restore under way.
    own = Blob.objects.filter(pk__in=list(versions.values_list("blob", flat=True)))
    own.filter(created_at__lt=now).update(created_at=now)
    versions.delete()
