"""Copying out of a task's definition what tasks are searched and filtered by."""

from collections.abc import Sequence

from django.db import connection

from tickwork.core.db.database import batches, id_list
from tickwork.core.models import Listing, Tag
from tickwork.core.sql import bulk
from tickwork.spec.task import TaskSpec

_COPIED = ("group", "words", "expects_success")


def record(tasks: Sequence[tuple[int, Listing, list[str]]], replacing: Sequence[int]) -> None:
    """Each task's id, listing and tags. Those of `replacing` have had a definition before."""
    for task_id, listing, _ in tasks:
        listing.task_id = task_id
    key = ["task"] if connection.features.supports_update_conflicts_with_target else None
    longest = max((len(listing.words) for _, listing, _ in tasks), default=0)
    Listing.objects.bulk_create(
        [listing for _, listing, _ in tasks],
        batch_size=min(bulk.ROWS_A_STATEMENT, 1 + bulk.TEXT_A_STATEMENT // (longest + 1)),
        update_conflicts=True,
        update_fields=_COPIED,
        unique_fields=key,
    )
    for ids in batches(replacing):
        Tag.objects.filter(task__in=id_list(ids)).delete()
    bulk.insert(
        [Tag(task_id=pk, name=name) for pk, _, tags in tasks for name in dict.fromkeys(tags)]
    )


def of(spec: TaskSpec) -> Listing:
    type_texts = [
        spec.command,
        spec.ping and spec.ping.command,
        spec.script,
        spec.bundle,
        spec.http and spec.http.url,
        spec.sql and spec.sql.connection,
        spec.celery and spec.celery.task,
    ]
    texts = [spec.name, spec.description, *spec.tags, *type_texts]
    words = "\n".join(text for text in texts if isinstance(text, str))
    # SQLite reads text no further than a NUL.
    words = words.casefold().replace("\0", " ")
    expects_success = bool(spec.expect_success_every)
    return Listing(group=spec.group, words=words, expects_success=expects_success, is_failing=False)
