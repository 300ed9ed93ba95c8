"""Which of a project's ready runs its named locks and quotas let start, in order.

A run gets all that it needs or nothing. One that must wait keeps its place in each of its locks, so
later runs cannot starve it. Nothing of this is stored: each claim works it out under the
project lock, so an ending need not admit a waiter, and no waiter is lost.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from enum import Enum, auto
from functools import cached_property

from tickwork.core.claiming.queue_reader import QueueReader
from tickwork.core.projects import locks
from tickwork.core.projects.quotas import Quota, Use
from tickwork.core.sql import targets
from tickwork.core.sql.queue import Ready


class Taker(Enum):
    """Who could claim a run, if its locks and quotas let it start."""

    THIS_CLAIM = auto()
    LATER_CLAIM = auto()  # Another trigger has the lock on its task's limit.
    OTHER_NODE = auto()
    NOBODY = auto()


class Admission:
    def __init__(
        self,
        reader: QueueReader,
        quota: Quota,
        use: Use,
        capacities: Mapping[tuple[int, str], int] | None,
        taker_of: Callable[[Ready, bool], Taker],
    ) -> None:
        """`capacities` is keyed by project and name. None: no run was seen to want a lock."""
        self._reader, self._quota, self._capacities = reader, quota, capacities
        self._taker_of = taker_of
        self._runs_left = quota.runs - use.runs
        self._amount_left = quota.amount - quota.used(use)
        self._taken = Counter(use.locks)
        self._behind_workflows = use.locks_of_workflows

    def offers(self, *, of_parents: bool) -> Iterator[Ready]:
        if self._runs_left <= 0 and not of_parents:
            return
        for entry in self._reader:
            taker = self._taker(entry)
            is_admitted = (
                taker != Taker.NOBODY and self._take_locks(entry) and self._take_quota(entry)
            )
            if is_admitted and taker == Taker.THIS_CLAIM:
                yield entry
            elif not (is_admitted and taker == Taker.LATER_CLAIM):
                self._reader.close(entry.lane)
            if self._runs_left <= 0 and not of_parents:
                return

    def _taker(self, entry: Ready) -> Taker:
        if entry.demand.locks and self._capacities is None:
            return Taker.NOBODY  # It was queued during this claim.
        if targets.takes_a_slot(entry.target) and not self._quota.allows(entry.demand.amount):
            return Taker.NOBODY
        return self._taker_of(entry, bool(entry.demand.locks) or self._quota.is_set)

    def _take_locks(self, entry: Ready) -> bool:
        names, capacities = set(entry.demand.locks), self._capacities or {}
        full = {
            name
            for name in names
            if self._taken[name] >= capacities.get((entry.project_id, name), locks.CAPACITY)
        }
        if full & self._behind_workflows and names != full:
            # It waits for a workflow to end, and so must not keep a lock from any step.
            names -= self._wanted_by_steps
            self._behind_workflows |= names
        self._taken.update(names - full)
        return not full

    def _take_quota(self, entry: Ready) -> bool:
        if not targets.takes_a_slot(entry.target):
            return True
        charge = self._quota.charge(entry.demand.amount)
        fits = self._runs_left > 0 and charge.fits(self._amount_left)
        # Count it even if it waits, so that smaller runs cannot overtake it.
        self._amount_left -= charge
        self._runs_left -= fits
        return fits

    @cached_property
    def _wanted_by_steps(self) -> set[str]:
        return self._reader.locks_of_steps()
