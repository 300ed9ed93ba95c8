"""Removing rows that nothing will ask for again."""

from datetime import datetime, timedelta

from tickwork.core.accounts import sent_forms
from tickwork.core.cluster import shards
from tickwork.core.db.database import BATCH_SIZE, retrying, transactional
from tickwork.core.definitions import scripts
from tickwork.core.gateway.agents import control, join_tokens
from tickwork.core.gateway.watching import files as watched_files
from tickwork.core.models import (
    AdminLink,
    Definition,
    IdempotencyKey,
    Presence,
    Run,
    Script,
    Service,
)
from tickwork.core.projects import storage
from tickwork.core.store import cleanup
from tickwork.core.submitting.idempotency import KEYS_KEPT_FOR

# No upload takes this long, and no silent monitor or web node is of interest for longer.
ABANDONED_AFTER = timedelta(days=1)


@retrying
def tidy(now: datetime) -> None:
    AdminLink.objects.filter(expires_at__lt=now).delete()
    sent_forms.expire(now)
    join_tokens.expire(now)
    control.remove_ephemeral(now)
    watched_files.drop_abandoned(now)
    Service.objects.filter(alive_until__lt=now - ABANDONED_AFTER).delete()
    old_keys = IdempotencyKey.objects.filter(created_at__lt=now - KEYS_KEPT_FOR)
    while batch := list(old_keys.values_list("pk", flat=True)[:BATCH_SIZE]):
        IdempotencyKey.objects.filter(pk__in=batch).delete()
    drafts = Script.objects.filter(name__startswith="test-run.", project__presence=Presence.HERE)
    for draft in drafts.select_related("project"):
        _drop_if_spent(draft, now)
    storage.finish_counting()
    shards.keep_room()
    cleanup.collect(now)


@transactional
def _drop_if_spent(draft: Script, now: datetime) -> None:
    """A file that was uploaded for a test run. To test it again renews its blob."""
    project = draft.project
    project.lock()
    unfinished = Run.objects.unfinished().filter(project=project).values("definition")
    reasons_to_keep = (
        draft.versions.filter(blob__created_at__gte=now - ABANDONED_AFTER),
        scripts.listed(project).filter(script=draft),  # It only looks like a draft.
        scripts.uses(project).filter(name=draft.name),
        Definition.objects.filter(pk__in=unfinished, json__contains=draft.name),
    )
    if not any(rows.exists() for rows in reasons_to_keep):
        draft.versions.all().delete()
        Script.objects.filter(pk=draft.pk).delete()
