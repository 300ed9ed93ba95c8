"""The quotas that are checked when a run is claimed: running runs, CPUs and memory."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from tickwork.core.cluster.hints import Hint, wake_triggers
from tickwork.core.db import hot_sql
from tickwork.core.models import Node, NodeState, Project
from tickwork.core.queueing.demands import NOTHING, UNLIMITED, Amount
from tickwork.core.tenancy import queue_length, storage


@dataclass(frozen=True)
class Quota:
    runs: int
    amount: Amount

    @classmethod
    def read(cls, runs: int | None, cpus: float | None, memory: int | None) -> "Quota":
        return cls(UNLIMITED if runs is None else runs, Amount.of(cpus, memory, unset=UNLIMITED))

    @classmethod
    def of(cls, project: Project) -> "Quota":
        return cls.read(project.max_running, project.max_cpus, project.max_memory)

    @property
    def is_set(self) -> bool:
        return self != Quota.read(None, None, None)

    def allows(self, amount: Amount) -> bool:
        """Whether such a run could start if the project ran nothing else."""
        return self.runs > 0 and amount.fits(self.amount)


@dataclass
class Use:
    """What a project's open attempts hold. A workflow's own run holds only locks."""

    runs: int = 0
    amount: Amount = NOTHING
    locks: Counter[str] = field(default_factory=Counter)
    locks_of_workflows: set[str] = field(default_factory=set)


def in_use(project_ids: Collection[int]) -> defaultdict[int, Use]:
    uses: defaultdict[int, Use] = defaultdict(Use)
    for project_id, is_parent, demand in hot_sql.open_demands(project_ids):
        use = uses[project_id]
        use.runs += not is_parent
        use.amount += demand.amount
        use.locks.update(demand.locks)
        use.locks_of_workflows.update(demand.locks if is_parent else ())
    return uses


def changed(project: Project) -> None:
    """Call in the transaction that has saved the project's quotas or weight."""
    if Quota.of(project).is_set:
        # A claim holds its node's row. One that began with no quota must end before any counts.
        alive = Node.objects.filter(state=NodeState.ALIVE).order_by("pk")
        list(alive.select_for_update().values_list("pk"))
    queue_length.forget(project)
    storage.follow_quota(project)
    wake_triggers(Hint.WORK)
