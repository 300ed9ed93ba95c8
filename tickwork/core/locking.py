"""The order in which rows are locked: node, task, parent run, limit, queue entry, run.

Only a claim takes a project's gate together with other rows, and it does not wait for the gate.

What an ending sets off (its dependants, or its parent's own ending) cannot be known before the
first locks are held. The rare deadlock that follows is found by the database, and repeated.
"""

from collections.abc import Collection

from tickwork.core import hot_sql, limits
from tickwork.core.limits import LockedLimits
from tickwork.core.models import QueueEntry, Run


def lock_runs(run_ids: Collection[int], *, with_entries: bool = False) -> LockedLimits:
    """Lock these runs and all that comes before them; return their limits."""
    shared = list(Run.objects.filter(pk__in=run_ids).values_list("parent", "limit"))
    return lock_known(run_ids, shared, with_entries=with_entries)


def lock_known(
    run_ids: Collection[int],
    shared: Collection[tuple[int | None, int | None]],
    *,
    with_entries: bool = False,
) -> LockedLimits:
    """The same, for a caller that has read each run's parent and limit, which never change."""
    lock_rows({parent for parent, _ in shared if parent})
    locked = limits.lock(limit for _, limit in shared)
    if with_entries:
        entries = QueueEntry.objects.filter(pk__in=run_ids).order_by("pk")
        list(entries.select_for_update().values_list("pk"))
    lock_rows(run_ids)
    return locked


def lock_rows(run_ids: Collection[int]) -> None:
    if run_ids:
        hot_sql.lock_runs(run_ids)
