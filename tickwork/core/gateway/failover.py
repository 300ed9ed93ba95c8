"""Giving up a killed trigger's attempts before its lease ends, on its own machine's word.

The caller finds them, makes sure that none of their processes is left, and only then gives them up.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet

from tickwork.core.db.database import transactional
from tickwork.core.models import Attempt, Node, NodeState, Wanted
from tickwork.core.runs import attempts
from tickwork.core.runs.outcomes import Result
from tickwork.core.sql import targets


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
    held = node.attempts.open().prefetch_related("run__definition", "run__task__definition")
    retried = {each.token: targets.of_run(each.run) for each in held if _would_be_retried(each)}
    served = _served_since(died_at, but_for=node)
    movable = [token for token, target in retried.items() if target in served]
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
    is_wanted = run.wanted == Wanted.RUNNING and not (run.task and run.task.deleted_at)
    return is_wanted and attempt.number <= run.definition.spec.retries


def _served_since(instant: datetime, *, but_for: Node) -> set[str]:
    """The targets of the nodes that take runs, and that did not die together with this one."""
    others = Node.objects.filter(beat_at__gt=instant, mismatch="").exclude(pk=but_for.pk)
    return {
        target
        for node in others.prefetch_related("groups")
        if node.status == NodeState.ALIVE
        for target in targets.executed_by(node.name, node.group_names)
    }
