"""The queue, counted exactly. The longer it is, the longer a process keeps its count."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Min

from tickwork.core.db.indexes import along
from tickwork.core.models import QueueEntry, Run, Stage
from tickwork.core.sql import lanes

RUNS_A_SECOND_KEPT = 10_000


@dataclass(frozen=True)
class Census:
    taken_at: datetime
    depths: dict[tuple[int, str], int]  # By project and stage.
    startable_since: dict[tuple[int, str], datetime | None]  # Of the run that was made first.
    with_locks: dict[int, int]  # Ready runs, by project.

    def is_fresh(self, now: datetime) -> bool:
        kept_for = sum(self.depths.values()) // RUNS_A_SECOND_KEPT
        return abs(now - self.taken_at).total_seconds() < kept_for


_kept: dict[frozenset[int], Census] = {}


def of(project_ids: Collection[int], now: datetime) -> Census:
    key = frozenset(project_ids)
    if (census := _kept.pop(key, None)) is None or not census.is_fresh(now):
        census = _take(key, now)
    if census.is_fresh(now):
        _kept[key] = census
    return census


def _take(project_ids: Collection[int], now: datetime) -> Census:
    """One pass along an index counts the backlog. Only the first run of each stage is read."""
    entries = along("lane_order", QueueEntry.objects.filter(project__in=project_ids))
    lines = list(entries.values_list("project", "stage").annotate(Count("pk"), Min("pk")))
    since = _startable_since([first for *_, first in lines])
    locking = entries.filter(stage=Stage.READY, lane__gte=lanes.WITH_LOCKS)
    return Census(
        taken_at=now,
        depths={(project, stage): depth for project, stage, depth, _ in lines},
        startable_since={(project, stage): since.get(first) for project, stage, _, first in lines},
        with_locks=dict(locking.values_list("project").annotate(Count("pk"))),
    )


def _startable_since(run_ids: list[int]) -> dict[int, datetime]:
    """A backfill's due time is long past, and a retry was not meant to start before its delay."""
    runs = Run.objects.filter(pk__in=run_ids)
    rows = runs.values_list("pk", "due_at", "requested_at", "not_before")
    return {pk: max(filter(None, instants)) for pk, *instants in rows}
