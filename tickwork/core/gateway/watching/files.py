"""Turning the files that a node reports into events, and remembering them in that transaction."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from tickwork.common import file_patterns
from tickwork.common.digests import digest
from tickwork.common.errors import NotFound
from tickwork.core.cluster.session import SessionId
from tickwork.core.db.database import BATCH_SIZE, id_list, retrying, transactional
from tickwork.core.gateway.watching import sameness, watches
from tickwork.core.models import FileWatch, Listener, Node, SeenFile, Task
from tickwork.core.runs.ending import end_runs
from tickwork.core.runs.events import records
from tickwork.core.runs.events.intake import Intake, NewEvent
from tickwork.core.sql import bulk
from tickwork.protocol import FileReceipt, FileReport, FoundFile, KnownFiles

# A folder that is unmounted may look empty, so what has gone is remembered for a while.
GONE_KEPT_FOR = timedelta(days=30)
MOST_ROWS = 2 * file_patterns.MOST_FILES  # Of one watch.
PAGE = 1000


@dataclass
class _Sighting:
    file: FoundFile
    path_digest: str
    event: NewEvent
    own_row: SeenFile | None = None
    run_id: int | None = None


@retrying
def known(session_id: SessionId, task_id: int, after: int) -> KnownFiles:
    task, node = watches.require_given(session_id, task_id)
    if not (watch := FileWatch.objects.filter(task=task, node=node.name).first()):
        return KnownFiles()
    rows = SeenFile.objects.filter(watch=watch, gone_at=None, pk__gt=after).order_by("pk")
    page = list(rows.values_list("pk", "path", "stamp")[:PAGE])
    stamps = {path: stamp for _, path, stamp in page}
    return KnownFiles(stamps, after=page[-1][0] if len(page) == PAGE else None)


@transactional
def store(session_id: SessionId, report: FileReport, now: datetime) -> FileReceipt:
    task, node = watches.require_given(session_id, report.task)
    # Its locks also make the nodes that share a folder take turns.
    intake = Intake({task.pk}, now, may_wait=True) if report.files else None
    watch, _ = FileWatch.objects.select_for_update().get_or_create(
        task=task, node=node.name, defaults={"reported_at": now}
    )
    if report.serial != watch.serial:
        return FileReceipt(watch.serial)
    _note_gone(watch, report.gone, now, was_taken_out=True)
    _note_gone(watch, report.hidden, now, was_taken_out=False)
    _forget_some(watch, len(report.files), now)
    taken = _take(watch, intake, report.files, now) if intake else 0
    watch.serial, watch.reported_at = watch.serial + 1, now
    watch.problem = "".join(each if each.isprintable() else " " for each in report.problem)
    watch.save()
    return FileReceipt(watch.serial, taken)


def drop_abandoned(now: datetime) -> None:
    """Forget the watches of removed nodes, and of tasks that no longer wait for files."""
    watching = Listener.objects.filter(kind="file").values("task")
    old = FileWatch.objects.filter(reported_at__lt=now - GONE_KEPT_FOR)
    abandoned = old.exclude(task__in=watching, node__in=Node.objects.listed().values("name"))

    @transactional
    def drop_some(watch_id: int) -> bool:
        if not (watch := old.select_for_update().filter(pk=watch_id).first()):
            return False
        ids = list(SeenFile.objects.filter(watch=watch).values_list("pk", flat=True)[:BATCH_SIZE])
        _delete(watch, ids)
        if ids:
            watch.save()
        else:
            watch.delete()
        return bool(ids)

    for watch_id in list(abandoned.values_list("pk", flat=True)):
        while drop_some(watch_id):
            pass


def _note_gone(
    watch: FileWatch, paths: Sequence[str], now: datetime, *, was_taken_out: bool
) -> None:
    rows = _rows_of([_digest(file_patterns.unquoted(path)) for path in paths])
    if ids := [row.pk for row in rows if row.watch_id == watch.pk and not row.gone_at]:
        SeenFile.objects.filter(pk__in=id_list(ids)).update(
            gone_at=now, was_taken_out=was_taken_out
        )


def _rows_of(path_digests: Sequence[str]) -> list[SeenFile]:
    """Those of all watches, so that no database chooses to read all of one watch's files."""
    return list(SeenFile.objects.filter(path_digest__in=path_digests).defer("path"))


def _take(watch: FileWatch, intake: Intake, files: Sequence[FoundFile], now: datetime) -> int:
    """As many as fit the queue. The node offers the others again, so none is `skipped`."""
    sightings = [_sighting(intake.tasks[watch.task_id], watch.node, file) for file in files]
    if len({each.path_digest for each in sightings}) < len(sightings):
        raise NotFound("A watch finds each path once.")
    _recognise(watch, sightings)
    if watch.file_count + sum(not each.own_row for each in sightings) > MOST_ROWS:
        return 0
    new = [each for each in sightings if each.run_id is None]
    if fitting := new and new[: intake.count_fitting([each.event for each in new])]:
        receipts = intake.record([each.event for each in fitting], partial(end_runs, now=now))
        for each, receipt in zip(fitting, receipts, strict=True):
            each.run_id = receipt.run_id
    taken = next((n for n, each in enumerate(sightings) if each.run_id is None), len(sightings))
    _remember(watch, sightings[:taken])
    return taken


def _sighting(task: Task, node: str, file: FoundFile) -> _Sighting:
    path = file_patterns.unquoted(file.path)
    for entry in task.spec.on:
        if entry.file and file_patterns.matches(entry.file, path):
            event = NewEvent(
                task.pk,
                entry,
                summary=f"the file {file_patterns.readable(path)} came on node {node}",
                # For a node that reports a file late, when the others know only its replacement.
                key=f"file {file.path} {file.stamp} {file.sample} {file.disk}",
                details={**records.details_of_file(path), "node": node},
                node=node,
            )
            return _Sighting(file, _digest(path), event)
    raise NotFound("This path matches none of the watch's patterns.")


def _digest(path: str) -> str:
    return digest(file_patterns.quoted(path))[:32]


def _recognise(watch: FileWatch, sightings: Sequence[_Sighting]) -> None:
    of_task = set(FileWatch.objects.filter(task=watch.task_id).values_list("pk", flat=True))
    rows = defaultdict(list)
    for row in _rows_of([each.path_digest for each in sightings]):
        if row.watch_id in of_task:
            rows[row.path_digest].append(row)
    for each in sightings:
        of_path = rows[each.path_digest]
        each.own_row = next((row for row in of_path if row.watch_id == watch.pk), None)
        if earlier := sameness.earlier(each.file, watch.pk, of_path):
            each.run_id = earlier.run_id


def _remember(watch: FileWatch, sightings: Sequence[_Sighting]) -> None:
    replaced = [each.own_row.pk for each in sightings if each.own_row]
    _delete(watch, replaced)
    bulk.insert(
        [
            SeenFile(watch=watch, path_digest=s.path_digest, run_id=s.run_id or 0, **vars(s.file))
            for s in sightings
        ]
    )
    watch.file_count += len(sightings)


def _forget_some(watch: FileWatch, coming: int, now: datetime) -> None:
    """Of the files that have gone: those that went long ago, or enough to make room."""
    is_crowded = watch.file_count + coming > MOST_ROWS
    rows = SeenFile.objects.filter(
        watch=watch, gone_at__lte=now if is_crowded else now - GONE_KEPT_FOR
    )
    _delete(watch, list(rows.order_by("gone_at").values_list("pk", flat=True)[:BATCH_SIZE]))


def _delete(watch: FileWatch, ids: Sequence[int]) -> None:
    if ids:
        SeenFile.objects.filter(pk__in=id_list(ids)).delete()
        watch.file_count -= len(ids)
