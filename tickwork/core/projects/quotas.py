"""The quotas that are checked when a run is claimed: running runs, CPUs and memory."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from tickwork.core.cluster.notifications import Notification, wake_triggers
from tickwork.core.models import Node, NodeState, Project
from tickwork.core.projects import queue_length, storage
from tickwork.core.sql import attempts as attempt_sql
from tickwork.core.sql.attempts import OpenDemand
from tickwork.spec.resources import NOTHING, UNLIMITED, Resources
from tickwork.spec.values import MIB

# Runs that ask for no CPUs or no memory share the quota equally, in shares no smaller than this.
LEAST_SHARE = Resources.of(cpus=1, memory=256 * MIB)
DEFAULT_SHARES = 4  # Under a quota of memory alone, which does not say how many run at once.


@dataclass(frozen=True)
class Quota:
    runs: int
    amount: Resources

    @classmethod
    @lru_cache(1024)  # Each claim and each start asks, and what follows from it is then kept too.
    def read(cls, runs: int | None, cpus: float | None, memory: int | None) -> "Quota":
        return cls(UNLIMITED if runs is None else runs, Resources.of(cpus, memory, unset=UNLIMITED))

    @classmethod
    def of(cls, project: Project) -> "Quota":
        return cls.read(project.max_running, project.max_cpus, project.max_memory)

    @cached_property
    def is_set(self) -> bool:
        return self != Quota.read(None, None, None)

    def allows(self, amount: Resources) -> bool:
        """Whether such a run could start if the project ran nothing else."""
        return self.runs > 0 and self.charge(amount).fits(self.amount)

    def charge(self, asked: Resources) -> Resources:
        """What a run counts for, and is held to: what it asks for, or else a share."""
        if not (share := self._share):
            return asked
        return Resources(asked.millicpus or share.millicpus, asked.memory or share.memory)

    def used(self, use: "Use") -> Resources:
        return sum(map(self.charge, use.amounts), NOTHING)

    @cached_property
    def _share(self) -> Resources:
        cpus, memory = self.amount.millicpus, self.amount.memory
        at_once = [self.runs, cpus // LEAST_SHARE.millicpus, memory // LEAST_SHARE.memory]
        if self.runs == cpus == UNLIMITED:
            at_once.append(DEFAULT_SHARES)
        shares = max(1, min(at_once))
        # Never zero, or a quota of 0 would bind no such run.
        return Resources(
            *(0 if most == UNLIMITED else most // shares or 1 for most in (cpus, memory))
        )


@dataclass
class Use:
    """What a project's open attempts hold. A workflow's own run holds only locks."""

    amounts: list[Resources] = field(default_factory=list)  # What each with a slot asked for.
    locks: Counter[str] = field(default_factory=Counter)
    locks_of_workflows: set[str] = field(default_factory=set)

    @property
    def runs(self) -> int:
        return len(self.amounts)


def in_use(project_ids: Collection[int]) -> defaultdict[int, Use]:
    return add_up(attempt_sql.open_demands(project_ids).fetch())


def add_up(demands: Iterable[OpenDemand]) -> defaultdict[int, Use]:
    """By project."""
    uses: defaultdict[int, Use] = defaultdict(Use)
    for project_id, is_parent, demand in demands:
        use = uses[project_id]
        if not is_parent:
            use.amounts.append(demand.amount)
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
    wake_triggers(Notification.WORK)
