"""A task is stalled while a hold, or a lack of nodes, keeps its runs from starting.

Its due times are still queued, so that they say why they wait. Those that wait past their grace
then follow `misfire`, as if nothing had planned them.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property

from django.db.models import Max

from tickwork.core.cluster.capacity import Capacity
from tickwork.core.db.database import batches
from tickwork.core.db.indexes import along
from tickwork.core.models import Cause, Hold, Node, NodeState, QueueEntry, Run, RunState, Task
from tickwork.core.planning.due_times import grace_of
from tickwork.core.runs import control
from tickwork.core.sql import targets
from tickwork.core.sql.needs import Needs
from tickwork.spec.kinds import RunKind
from tickwork.spec.resources import NOTHING, ResourceRequest, Resources

EVER = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Stall:
    why: str
    since: datetime


class Stalls:
    """A snapshot, which is read only when it is first asked."""

    def __init__(
        self, now: datetime, *, count_silent: bool = True, everywhere: Stall | None = None
    ) -> None:
        """After an outage of the database every node is silent, so by default that is no stall."""
        self._now, self._count_silent, self._everywhere = now, count_silent, everywhere
        self._needs = Needs()
        self.at = cache(self._at)

    def of(self, task: Task) -> Stall | None:
        spec = task.spec
        if RunKind.of(spec) is RunKind.WORKFLOW:
            return self.at(targets.ANY_NODE, "", NOTHING, "") or self._of_steps(task)
        amount, capability = ResourceRequest.of(spec).amount, self._needs.of(spec, task.project_id)
        return self.at(targets.of_spec(spec), spec.user or "", amount, capability)

    def _at(self, target: str, user: str, amount: Resources, capability: str) -> Stall | None:
        stalls = [stall for stall in (self._hold, self._everywhere) if stall]
        if lack := self._capacity.lack_of_nodes(target, user, amount, capability):
            stalls.append(Stall(lack, self._last_served(target)))
        return Stall(stalls[0].why, min(each.since for each in stalls)) if stalls else None

    @cached_property
    def _hold(self) -> Stall | None:
        if (hold := Hold.objects.first()) is None:
            return None
        return Stall(f"every node was put on hold by {hold.placed_by}", hold.placed_at)

    @cached_property
    def _capacity(self) -> Capacity:
        return Capacity(self._now, count_silent=self._count_silent)

    @cached_property
    def _nodes(self) -> list[Node]:
        return list(Node.objects.listed().prefetch_related("groups"))

    def _last_served(self, target: str) -> datetime:
        ends = [EVER]
        for node in self._nodes:
            groups = node.group_names
            if target in targets.executed_by(node.name, groups) + targets.opened_by(groups):
                ends.append(self._end_of_service(node))
        return max(ends)

    def _end_of_service(self, node: Node) -> datetime:
        ends = [node.drained_at] if node.drained and node.drained_at else []
        if node.state != NodeState.ALIVE or node.is_silent(self._now):
            ends.append(node.beat_at)
        elif node.leaving:  # The time of its signal is not kept, but it has claimed nothing since.
            ends.append(node.attempts.open().aggregate(last=Max("started_at"))["last"] or EVER)
        return min(ends, default=EVER)

    def _of_steps(self, task: Task) -> Stall | None:
        """Any node opens a workflow, so it is stalled once all of its steps that are due are."""
        stalls = []
        running = list(task.runs.filter(state=RunState.RUNNING).values_list("pk", flat=True))
        while running:
            steps = along("runs_of_parent", Run.objects.filter(parent__in=running))
            if steps.filter(state=RunState.RUNNING, attempts__node__isnull=False).exists():
                return None
            places = QueueEntry.objects.filter(run__parent__in=running).distinct()
            for target, user, capability, *amount in places.values_list(
                "target", "user", "capability", "millicpus", "memory"
            ):
                stalls.append(self.at(target, user, Resources(*amount), capability))
            running = list(steps.filter(state=RunState.RUNNING).values_list("pk", flat=True))
        return stalls[0] if stalls and all(stalls) else None


def waiting(stalled: Mapping[Task, Stall]) -> dict[Task, list[Run]]:
    """The scheduled runs that `misfire` may drop, oldest first.

    One that was due before the stall waited for something else, and would outlast an outage too.
    """
    by_id = {task.pk: task for task in stalled if task.spec.misfire != "all"}
    if not by_id:
        return {}
    found: dict[Task, list[Run]] = {task: [] for task in by_id.values()}
    unstarted = Run.objects.filter(
        task__in=by_id, state=RunState.QUEUED, planned_at__isnull=False, attempt_count=0
    )
    runs = along("runs_of_task_by_state", unstarted).only("task", "due_at", "not_before")
    for run in sorted(runs, key=lambda run: run.due_at):
        if _start_of(run) >= stalled[task := by_id[run.task_id or 0]].since:
            found[task].append(run)
    return found


def past_grace(task: Task, runs: Sequence[Run], now: datetime) -> list[Run]:
    return [run for run in runs if _start_of(run) <= now - grace_of(task.spec)]


def _start_of(run: Run) -> datetime:
    return run.not_before or run.due_at


def apply_misfire(stalled: Mapping[Task, Stall], now: datetime) -> Counter[Task]:
    """End as `missed` what these locked tasks will not run; return how many of each."""
    by_reason: defaultdict[str, dict[int, Task]] = defaultdict(dict)
    for task, runs in waiting(stalled).items():
        why = f"could not start in time: {stalled[task].why}"
        by_reason[why] |= {run.pk: task for run in _dropped(task, runs, now)}
    counts: Counter[Task] = Counter()
    for why, task_of in by_reason.items():
        for ids in batches(list(task_of)):
            control.end(
                ids, Cause.MISFIRE, why, now, unstarted=RunState.MISSED, spare_executing=True
            )
            missed = Run.objects.filter(pk__in=ids, state=RunState.MISSED)
            counts.update(task_of[pk] for pk in missed.values_list("pk", flat=True))
    return counts


def _dropped(task: Task, runs: list[Run], now: datetime) -> list[Run]:
    spec = task.spec
    dropped = past_grace(task, runs if spec.misfire == "skip" else runs[:-1], now)
    rest = runs[len(dropped) :]
    most = None if spec.overlap == "queue" else spec.concurrency
    # Like an outage, a stall must not end in a burst of the runs that are still within their grace.
    if most and len(rest) > most and (dropped or _follows_a_miss(task, rest[0])):
        dropped += rest[:-most]
    return dropped


def _follows_a_miss(task: Task, run: Run) -> bool:
    earlier = task.runs.filter(planned_at__lt=run.due_at).order_by("-planned_at")
    return earlier.values_list("state", flat=True).first() == RunState.MISSED
