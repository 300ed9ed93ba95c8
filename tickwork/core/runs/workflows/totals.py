"""How a fan-out's items stand, for whoever must not read them all."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import Count, Max, Sum

from tickwork.core.db.database import batches
from tickwork.core.db.indexes import along
from tickwork.core.models import UNFINISHED, Attempt, Run, RunState
from tickwork.core.store import artifacts


@dataclass(frozen=True)
class Totals:
    by_state: dict[str, int]
    # Added up once, when the last item ends.
    cpu_seconds: float | None = None
    peak_memory: int | None = None
    may_have_artifacts: bool = True

    @property
    def counts(self) -> dict[str, int]:
        return {state: self.by_state[state] for state in RunState.values if state in self.by_state}

    @property
    def total(self) -> int:
        return sum(self.by_state.values())

    @property
    def ended(self) -> int:
        return sum(count for state, count in self.by_state.items() if state not in UNFINISHED)


def add_up(run_id: int) -> Totals:
    attempts = Attempt.objects.filter(run__parent=run_id)
    usage = attempts.aggregate(cpu_seconds=Sum("cpu_seconds"), peak_memory=Max("peak_memory"))
    return Totals(
        _count(run_id), **usage, may_have_artifacts=artifacts.may_children_have_some(run_id)
    )


def of(run_ids: Collection[int]) -> dict[int, Totals]:
    """For those of these runs that have children who take turns."""
    found = {}
    for ids in batches(list(run_ids)):
        for pk, window in Attempt.objects.filter(run__in=ids).values_list("run", "window"):
            if window:
                found[pk] = Totals(**window["totals"]) if window["totals"] else Totals(_count(pk))
    return found


def _count(run_id: int) -> dict[str, int]:
    children = along("runs_of_parent", Run.objects.filter(parent=run_id))
    return dict(children.values_list("state").annotate(Count("pk")))
