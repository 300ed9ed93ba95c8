"""Requests that may be repeated: one `Idempotency-Key` always gives the same runs."""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from django.db import IntegrityError

from tickwork.common.digests import digest
from tickwork.common.errors import Conflict, Invalid, OverQuota
from tickwork.core.db.database import transactional
from tickwork.core.models import IdempotencyKey, Project, Run

KEY_HEADER = "Idempotency-Key"
MAX_KEY_LENGTH = 255
KEYS_KEPT_FOR = timedelta(days=7)


def once(
    project: Project,
    key: str | None,
    request: object,
    create: Callable[[], list[Run]],
    now: datetime,
) -> tuple[list[Run], bool]:
    """Create the runs, unless this key has done so; return them, and whether they are new.

    `request` is plain JSON data that says what was asked.
    """
    if key is None:
        return transactional(create)(), True
    if not 0 < len(key) <= MAX_KEY_LENGTH:
        raise Invalid({KEY_HEADER: f"Use 1 to {MAX_KEY_LENGTH} characters."})
    digests = digest(key), digest(json.dumps(request, sort_keys=True))
    attempt = partial(_create_once, project, *digests, create, now)
    with suppress(IntegrityError):  # Another request took the key, during either try.
        with suppress(OverQuota):  # One with this key may have taken the last place in the queue.
            return attempt()
        return attempt()
    return attempt()


def _runs_of(key: IdempotencyKey) -> list[Run]:
    runs = list(Run.objects.filter(pk__in=key.run_ids).order_by("pk"))
    if gone := set(key.run_ids) - {run.pk for run in runs}:
        raise Conflict(f"This key has already made run {min(gone)}, which has since expired.")
    return runs


@transactional
def _create_once(
    project: Project, key: str, request: str, create: Callable[[], list[Run]], now: datetime
) -> tuple[list[Run], bool]:
    # The key comes first, so that a repeat gets its answer even if the task has been deleted.
    if earlier := IdempotencyKey.objects.filter(project=project, key_digest=key).first():
        if earlier.created_at <= now - KEYS_KEPT_FOR:
            earlier.delete()
        elif earlier.request_digest == request:
            return _runs_of(earlier), False
        else:
            raise Invalid({KEY_HEADER: "This key was used for a different request."})
    runs = create()
    IdempotencyKey.objects.create(
        project=project,
        key_digest=key,
        request_digest=request,
        run_ids=[run.pk for run in runs],
        created_at=now,
    )
    return runs, True
