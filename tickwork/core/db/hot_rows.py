"""What the queries of `hot_sql` answer, where that is not a whole model."""

from datetime import datetime
from typing import NamedTuple

from tickwork.core.queueing.demands import Amount, Demand


class Owners(NamedTuple):
    """All that must be known of a run to lock it."""

    run_id: int
    parent_id: int | None
    limit_id: int | None
    seems_uncapped: bool = False  # Read without a lock.


class Offer(NamedTuple):
    """What a node has to give, and whether one project without quotas is all that could ask."""

    amount: Amount
    is_uncontested: bool
    is_unprotected: bool


class Candidate(NamedTuple):
    """These compare in the queue's order."""

    rank: int
    due_at: datetime
    run_id: int
    limit_id: int | None
    is_capped: bool
    is_plain: bool  # Whether it needs no resources and no named locks.
    has_line: bool  # Whether runs are parked behind its limit.


class Place(NamedTuple):
    """An entry in the line behind a limit. These too compare in the queue's order."""

    rank: int
    due_at: datetime
    run_id: int
    limit_id: int
    stage: str
    target: str
    user: str


class Ready(NamedTuple):
    """An entry that was read without a lock. These also compare in the queue's order."""

    rank: int
    due_at: datetime
    run_id: int
    lane: str
    limit_id: int | None
    target: str
    user: str
    demand: Demand

    @property
    def place(self) -> tuple[int, datetime, int]:
        return self.rank, self.due_at, self.run_id


class Contender(NamedTuple):
    """A project that has ready runs."""

    project_id: int
    weight: int
    gate_id: int | None
    wants_locks: bool
    is_lone: bool
    quotas: tuple[int | None, float | None, int | None]
