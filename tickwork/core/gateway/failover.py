"""Giving up a killed trigger's attempts before its lease ends, on its own machine's word.

The caller finds them, makes sure that none of their processes is left, and only then gives them up.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet

from tickwork.core import queue
from tickwork.core.cluster.capacity import Capacity
from tickwork.core.db.database import transactional
from tickwork.core.models import Attempt, Node, NodeState, QueueEntry, Run, Wanted
from tickwork.core.planning import hold
from tickwork.core.projects import trust
from tickwork.core.runs import attempts
from tickwork.core.runs.outcomes import Result
from tickwork.core.sql.needs import Needs


@dataclass(frozen=True)
class DeadTrigger:
    node: str
    site: str
    pid: int

    @property
    def row(self) -> QuerySet[Node]:
        """The node's row, until another trigger joins. Locked, which a stale replica refuses."""
        alive = Node.objects.select_for_update().filter(state=NodeState.ALIVE)
        return alive.filter(name=self.node, site=self.site, pid=self.pid)


@dataclass(frozen=True)
class Leftovers:
    beats: int = 0
    has_retries: bool = False
    movable: Collection[str] = ()  # The tokens of those whose retry another node would take.


@transactional
def find(trigger: DeadTrigger, died_at: datetime) -> Leftovers:
    """Ending any other attempt early would gain nothing, and its trigger may yet come back."""
    if not (node := trigger.row.first()):
        return Leftovers()
    related = "run__definition", "run__task__definition", "run__parent"
    held = node.attempts.open().prefetch_related(*related)
    retried = [each for each in held if _would_be_retried(each)]
    others, needs = Capacity(died_at), Needs()

    def is_taken_elsewhere(run: Run) -> bool:
        wish = QueueEntry(**queue.placement_of(run, needs)).wish
        # One that has not beaten since may have died together with this one.
        return any(
            other != node and other.beat_at > died_at and _would_start(other, run)
            for other in others.takers(*wish)
        )

    movable = [] if hold.current() else [a.token for a in retried if is_taken_elsewhere(a.run)]
    return Leftovers(node.beats, bool(retried), movable)


@transactional
def give_up(trigger: DeadTrigger, found: Leftovers, gone: Collection[str], now: datetime) -> bool:
    """Do nothing if a trigger has joined since they were found: it may have started them."""
    if not (node := trigger.row.filter(beats=found.beats).first()):
        return False
    why = f"the trigger of node {node.name} died, and was not restarted in time"
    lost = [Result(token=token, ending="lost", finished_at=now, error=why) for token in gone]
    attempts.record_results(lost, now, node.pk)
    return True


def _would_be_retried(attempt: Attempt) -> bool:
    run = attempt.run
    is_paused = run.parent and run.parent.wanted == Wanted.PAUSED  # Its retry would be too.
    is_deleted = run.task and run.task.deleted_at
    is_wanted = run.wanted == Wanted.RUNNING and not (is_paused or is_deleted)
    return is_wanted and attempt.number <= run.definition.spec.retries


def _would_start(node: Node, run: Run) -> bool:
    if node.mismatch:
        return False
    return not (node.is_unprotected and trust.objections([run.definition_id])[run.definition_id])
