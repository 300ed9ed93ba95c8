"""The quota of stored bytes: a project's scripts, uploads, long lists and output.

They are counted only while the quota is set, so other projects pay nothing for it.
"""

from collections.abc import Collection

from django.db import connection, transaction
from django.db.models import BigIntegerField, F, Func, Max, QuerySet, Sum

from tickwork.common.errors import OverQuota
from tickwork.core.db.database import BATCH_SIZE, retrying, transactional
from tickwork.core.models import Attempt, Blob, LogChunk, OutputFile, Project, Stream
from tickwork.core.models.projects import Storage
from tickwork.spec.values import format_size

_CHUNKS_A_SUM = 20_000


def used(project: Project) -> int | None:
    """None without a quota."""
    if project.max_stored is None:
        return None
    return Storage.objects.filter(project=project).values_list("used", flat=True).first()


def lock(project_ids: Collection[int]) -> dict[int, Storage]:
    """The counters of those that have a quota. Whoever adds to one locks it before it writes."""
    rows = Storage.objects.filter(project__in=project_ids).order_by("project_id")
    return {row.project_id: row for row in rows.select_for_update()}


def reserve(project: Project, size: int) -> None:
    """Count a new file, in the transaction that creates it, or raise `OverQuota`."""
    if project.max_stored is None or not (counter := lock([project.pk]).get(project.pk)):
        return
    if size > counter.room:
        raise OverQuota(
            "file",
            f"The project {project.name} may store {format_size(counter.quota)} and has "
            f"{format_size(counter.room)} left, so there is no room for {format_size(size)}.",
        )
    counter.used += size
    counter.save(update_fields=["used"])


def release(project_id: int, size: int) -> None:
    """Call in the transaction that deletes a file, or output of this `size_of`."""
    Storage.objects.filter(project=project_id).update(used=F("used") - size)


def size_of(chunks: QuerySet[LogChunk]) -> int:
    """The output's bytes in UTF-8. Tickwork's own notices are free."""
    template = "LENGTH(%s)" if connection.vendor == "mysql" else "LENGTH(CAST(%s AS BLOB))"
    size = Func("text", template=template % "%(expressions)s", output_field=BigIntegerField())
    return int(chunks.exclude(stream=Stream.SYSTEM).aggregate(total=Sum(size))["total"] or 0)


def size_of_lists(files: QuerySet[OutputFile]) -> int:
    """A fan-out's own file is free, as its text is not stored."""
    return int(files.exclude(name="").aggregate(total=Sum("size", default=0))["total"])


def follow_quota(project: Project) -> None:
    """Call in the transaction that has saved the project. A new amount is counted anew."""
    counter = Storage.objects.filter(project=project)
    if project.max_stored is None:
        counter.delete()
    elif not counter.filter(quota=project.max_stored).exists():
        fields = {"quota": project.max_stored, "is_counted": False}
        Storage.objects.update_or_create(fields, project=project)
        # If this breaks off, the quota is saved all the same, and a monitor does the counting.
        transaction.on_commit(lambda: recount(project.pk), robust=True)


def finish_counting() -> None:
    for project_id in Storage.objects.filter(is_counted=False).values_list("project", flat=True):
        recount(project_id)


def recount(project_id: int) -> None:
    """Put the counter right, with no lock held while the logs are read.

    It finds by how much the counter was wrong at one moment, and so keeps what is added meanwhile.
    """
    if not (start := _begin_recount(project_id)):
        return
    counter, of_files, last_chunk = start
    error = of_files + _size_of_logs(project_id, last_chunk) - counter.used
    unless_overtaken = Storage.objects.filter(pk=counter.pk, recounts=counter.recounts)
    unless_overtaken.update(used=F("used") + error, is_counted=True)


@transactional
def _begin_recount(project_id: int) -> tuple[Storage, int, int] | None:
    if not (counter := lock([project_id]).get(project_id)):
        return None
    counter.recounts += 1
    counter.save(update_fields=["recounts"])
    of_files = Blob.objects.filter(project=project_id).aggregate(total=Sum("size", default=0))[
        "total"
    ]
    # An alias, or the database might go through all of the project's runs.
    lists = OutputFile.objects.alias(owner=F("run__project") + 0).filter(owner=project_id)
    of_files += size_of_lists(lists)
    return counter, of_files, LogChunk.objects.aggregate(last=Max("pk"))["last"] or 0


@retrying
def _size_of_logs(project_id: int, last_chunk: int) -> int:
    """In many short queries, as each has a deadline."""
    attempts = Attempt.objects.filter(run__project=project_id).order_by("pk")
    total = after = 0
    while ids := list(attempts.filter(pk__gt=after).values_list("pk", flat=True)[:BATCH_SIZE]):
        chunks = LogChunk.objects.filter(attempt__in=ids)
        longest = chunks.aggregate(last=Max("seq"))["last"] or 0
        # An alias, or the database might go by id through every project's output.
        earlier = chunks.alias(number=F("pk") + 0).filter(number__lte=last_chunk)
        step = _CHUNKS_A_SUM // len(ids)
        for seq in range(0, longest, step):
            total += size_of(earlier.filter(seq__gt=seq, seq__lte=seq + step))
        after = ids[-1]
    return total
