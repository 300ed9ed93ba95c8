"""Finding a run's artifacts: those of its last attempt, or its children's, each in a folder."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import Exists, Max, OuterRef, Q, QuerySet

from tickwork.common.errors import NotFound
from tickwork.core.db.database import IDS_AT_ONCE, batches, id_list, retrying
from tickwork.core.db.indexes import along, newest_first
from tickwork.core.models import Artifact, Attempt, Run, RunState, Task

_COLUMNS = ("parent", "step", "state", "attempt_count", "carries_on")


class File(NamedTuple):
    name: str
    size: int
    checksum: str
    blob_id: int
    holds_secret: bool = False


@dataclass
class Listing:
    files: list[File] = field(default_factory=list)  # By name.
    expired: set[str] = field(default_factory=set)  # The folders that had more.
    is_cut: bool = False  # Some items of a fan-out were not looked at.


@dataclass(frozen=True)
class Part:
    """How much of a parent's files is wanted, as a fan-out has thousands of folders."""

    path: str = ""  # Only the folders on the way to this file.
    most_items: int | None = None  # Of each fan-out.


WHOLE = Part()
FOR_A_PAGE = Part(most_items=20)


def of_run(run: Run, attempt: int | None = None, part: Part = WHOLE) -> Listing:
    doer = run.doer
    if doer.is_parent:
        return _walk([("", doer)], part)
    listing = Listing()
    _add_own(listing, {(doer.pk, attempt or doer.attempt_count): [""]})
    return listing


def in_folders(run_ids: Mapping[str, int], part: Part = WHOLE) -> Listing:
    """Those of several runs, each below the name that it has here."""
    runs = _load(set(run_ids.values()))
    return _walk([(f"{name}/", runs[pk]) for name, pk in run_ids.items() if pk in runs], part)


def find(run: Run, name: str, attempt: int | None = None) -> File:
    listing = of_run(run, attempt, Part(path=name))
    for file in listing.files:
        if file.name == name:
            return file
    if any(map(name.startswith, listing.expired)):
        raise NotFound(f"The artifacts of run {run.pk} have expired.")
    raise NotFound(f"Run {run.pk} has no artifact named {name!r}.")


def last_success(task: Task) -> Run | None:
    return newest_first(Run.objects.all(), task=task.pk, state=RunState.SUCCEEDED).first()


def find_latest(task: Task, name: str) -> File:
    if not (run := last_success(task)):
        raise NotFound(f"The task {task.name} has no run that succeeded.")
    return find(run, name)


@retrying
def _walk(level: list[tuple[str, Run]], part: Part) -> Listing:
    listing, steps = Listing(), iter(part.path.split("/"))
    while level:
        originals = _load({run.carries_on_id or 0 for _, run in level if run.is_kept})
        doers, folders = {}, defaultdict(list)
        for folder, run in level:
            doer = originals.get(run.carries_on_id or 0, run) if run.is_kept else run
            doers[doer.pk] = doer
            folders[doer.pk].append(folder)
        _add_own(listing, {(pk, run.attempt_count): folders[pk] for pk, run in doers.items()})
        children = Run.objects.filter(step=next(steps, "")) if part.path else Run.objects.all()
        cut = _first_items(doers, part.most_items) if part.most_items else {}
        listing.is_cut |= bool(cut)
        level = [
            (f"{folder}{child.step}/", child)
            for child in _children(doers, children, cut)
            for folder in folders[child.parent_id or 0]
        ]
    return listing


def _load(run_ids: Collection[int]) -> dict[int, Run]:
    runs = Run.objects.only(*_COLUMNS)
    return {run.pk: run for ids in batches(list(run_ids)) for run in runs.filter(pk__in=ids)}


def _add_own(listing: Listing, folders: Mapping[tuple[int, int], list[str]]) -> None:
    """`folders` is by the id of a run, and the number of its attempt."""
    of_blob = "blob__size", "blob__checksum", "blob", "blob__holds_secret"
    columns = "run", "attempt_number", "name", *of_blob
    for ids in batches([pk for pk, _ in folders], IDS_AT_ONCE):
        rows = Artifact.objects.filter(run__in=id_list(ids)).values_list(*columns)
        for run_id, attempt, name, size, checksum, blob_id, holds_secret in rows:
            for folder in folders.get((run_id, attempt), ()):
                if checksum:
                    listing.files.append(File(folder + name, size, checksum, blob_id, holds_secret))
                else:
                    listing.expired.add(folder)
    listing.files.sort()


def may_children_have_some(parent_id: int) -> bool:
    return _that_may_have_some(Run.objects.filter(parent=parent_id)).exists()


def _that_may_have_some(runs: QuerySet[Run]) -> QuerySet[Run]:
    return runs.filter(
        Exists(Artifact.objects.filter(run=OuterRef("pk")))
        | Exists(Run.objects.filter(parent=OuterRef("pk")))
        | Q(carries_on__isnull=False)
    )


def _first_items(run_ids: Collection[int], most: int) -> dict[int, list[int]]:
    """For each of these runs that is a fan-out with more."""
    found = {}
    for ids in batches(list(run_ids), IDS_AT_ONCE):
        for pk, window in Attempt.objects.filter(run__in=id_list(ids)).values_list("run", "window"):
            if not window:
                continue
            items = along("runs_of_parent", Run.objects.filter(parent=pk, item__isnull=False))
            first = list(items.order_by("pk").values_list("pk")[: most + 1])
            if len(first) > most:
                found[pk] = [item_id for (item_id,) in first[:most]]
    return found


def _children(
    parents: Mapping[int, Run], among: QuerySet[Run], cut: Mapping[int, list[int]]
) -> Iterator[Run]:
    """Those that may have artifacts. Where a retry has repeated a step, the last run counts."""
    wanted = _that_may_have_some(among).only(*_COLUMNS)
    for first_items in cut.values():
        yield from wanted.filter(pk__in=first_items)
    for ids in batches([pk for pk in parents if pk not in cut], IDS_AT_ONCE):
        retried = [pk for pk in ids if parents[pk].attempt_count > 1]
        by_step = Run.objects.filter(parent__in=retried).values("parent", "step")
        last = set(by_step.annotate(last=Max("pk")).values_list("last", flat=True))
        for child in wanted.filter(parent__in=id_list(ids)):
            if child.parent_id not in retried or child.pk in last:
                yield child
