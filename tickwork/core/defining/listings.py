"""Copying out of a task's definition what tasks are searched and filtered by."""

from tickwork.core.db import bulk
from tickwork.core.models import Listing, Tag, Task


def record(task: Task) -> None:
    listing = of(task)
    copied = {name: getattr(listing, name) for name in ("group", "words", "expects_success")}
    if not Listing.objects.filter(pk=task.pk).update(**copied):
        listing.save(force_insert=True)
    Tag.objects.filter(task=task).delete()
    bulk.insert(tags_of(task))


def tags_of(task: Task) -> list[Tag]:
    return [Tag(task=task, name=name) for name in dict.fromkeys(task.spec.tags)]


def of(task: Task) -> Listing:
    spec = task.spec
    routine = [
        spec.command,
        spec.script,
        spec.http and spec.http.url,
        spec.sql and spec.sql.connection,
        spec.celery and spec.celery.task,
    ]
    texts = [spec.name, spec.description, *spec.tags, *routine]
    words = "\n".join(text for text in texts if isinstance(text, str))
    # SQLite reads text no further than a NUL.
    words = words.casefold().replace("\0", " ")
    expects_success = bool(spec.expect_success_every)
    return Listing(
        task=task, group=spec.group, words=words, expects_success=expects_success, is_failing=False
    )
