"""Which of a project's ready runs its named locks and quotas let start, in order.

A run gets all that it needs or nothing. One that must wait keeps its place in each of its locks, so
later runs cannot starve it. Nothing of this is stored: each claim works it out under the lock of
the project's gate, so an ending has nobody to let in, and nobody can be forgotten.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cached_property

from tickwork.core.claiming import lanes, locks
from tickwork.core.queueing import targets
from tickwork.core.reading import backlog
from tickwork.core.sql.queue import Ready
from tickwork.core.tenancy import quotas
from tickwork.core.tenancy.quotas import Quota, Use


class Taker(Enum):
    """Who could claim a run, if its locks and quotas let it start."""

    THIS_CLAIM = auto()
    LATER_CLAIM = auto()  # Another trigger has the turn at its task's limit.
    OTHER_NODE = auto()
    NOBODY = auto()


class Admission:
    def __init__(
        self,
        project_id: int,
        quota: Quota,
        depth: int,
        taker_of: Callable[[Ready, bool], Taker],
        *,
        has_gate: bool,
    ) -> None:
        self._project_id, self._quota, self._has_gate = project_id, quota, has_gate
        self._taker_of = taker_of
        self._reader = lanes.Reader(project_id, depth)
        use = quotas.in_use([project_id])[project_id] if has_gate else Use()
        self._runs_left = quota.runs - use.runs
        self._amount_left = quota.amount - quota.used(use)
        self._taken = Counter(use.locks)
        self._behind_workflows = use.locks_of_workflows

    def close(self, lane: str) -> None:
        """The run that was offered last does not fit the node yet. It keeps what it was given."""
        self._reader.close(lane)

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
        if entry.demand.locks and not self._has_gate:
            return Taker.NOBODY  # It was queued during this claim.
        if targets.takes_a_slot(entry.target) and not self._quota.allows(entry.demand.amount):
            return Taker.NOBODY
        return self._taker_of(entry, bool(entry.demand.locks) or self._quota.is_set)

    def _take_locks(self, entry: Ready) -> bool:
        names = set(entry.demand.locks)
        full = {n for n in names if self._taken[n] >= self._capacities.get(n, locks.CAPACITY)}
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
        self._amount_left -= charge  # Also if it must wait: smaller runs go after it.
        self._runs_left -= fits
        return fits

    @cached_property
    def _capacities(self) -> dict[str, int]:
        return locks.capacities([self._project_id])[self._project_id]

    @cached_property
    def _wanted_by_steps(self) -> set[str]:
        steps = backlog.heads([self._project_id], first_lane=lanes.STEP_WITH_LOCKS)
        return {name for head in steps for name in head.demand.locks}
