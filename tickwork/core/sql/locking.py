"""The order in which rows are locked: node, task, parent run, limit, queue entry, run.

Only a claim takes a project lock together with other rows, and it does not wait for that lock.

What an ending sets off (its dependants, or its parent's own ending) cannot be known before the
first locks are held. The rare deadlock that follows is found by the database, and repeated.
"""

from collections.abc import Collection

from tickwork.core.models import QueueEntry, Run
from tickwork.core.sql import attempts as attempt_sql
from tickwork.core.sql import limits
from tickwork.core.sql import rows as row_sql
from tickwork.core.sql.attempts import Owners
from tickwork.core.sql.limits import LockedLimits


def lock_runs(run_ids: Collection[int], *, with_entries: bool = False) -> LockedLimits:
    """Lock these runs and all that comes before them; return their limits."""
    owners = Run.objects.filter(pk__in=run_ids).values_list("pk", "parent", "limit")
    locked = lock_owners([Owners(*row) for row in owners])
    if with_entries:
        entries = QueueEntry.objects.filter(pk__in=run_ids).order_by("pk")
        list(entries.select_for_update().values_list("pk"))
    lock_rows(run_ids)
    return locked


def lock_and_load(
    owners: Collection[Owners], held_parents: Collection[int] = ()
) -> tuple[LockedLimits, dict[int, Run]]:
    """The same, for a caller that has read each run's parent and limit, which never change."""
    locked = lock_owners(owners, held_parents)
    return locked, row_sql.load(Run, {each.run_id for each in owners}, lock=True)


def lock_owners(owners: Collection[Owners], held_parents: Collection[int] = ()) -> LockedLimits:
    """Lock all that comes before these runs, and return their limits."""
    lock_rows({each.parent_id for each in owners if each.parent_id}.difference(held_parents))
    uncapped = {each.limit_id for each in owners if each.limit_id and each.seems_uncapped}
    return limits.lock_capped((each.limit_id for each in owners), uncapped)


def lock_rows(run_ids: Collection[int]) -> None:
    if run_ids:
        attempt_sql.lock_runs(run_ids)
