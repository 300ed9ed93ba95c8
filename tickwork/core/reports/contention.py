"""Why a ready run waits for its project's locks or quotas, or for room on a node."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import NamedTuple

from tickwork.common.words import count_of
from tickwork.core.cluster.capacity import Capacity
from tickwork.core.models import QueueEntry, Stage
from tickwork.core.projects import locks, quotas
from tickwork.core.projects.quotas import Quota
from tickwork.core.sql import backlog, lanes, targets
from tickwork.spec.resources import NOTHING, ResourceRequest, Resources


class _Head(NamedTuple):
    """The first ready run of a lane."""

    place: tuple[int, datetime, int]
    project_id: int
    target: str
    user: str
    demand: ResourceRequest
    capability: str

    @property
    def wish(self) -> tuple[str, str, Resources, str]:
        return self.target, self.user, self.demand.amount, self.capability


def _charge(head: _Head, quota: Quota) -> Resources:
    return quota.charge(head.demand.amount) if targets.takes_a_slot(head.target) else NOTHING


def beyond_quota(entry: QueueEntry) -> str:
    """Why it would not start even if its project ran nothing else; empty if it would."""
    quota, amount = Quota.of(entry.project), entry.demand.amount
    if not targets.takes_a_slot(entry.target) or quota.allows(amount):
        return ""
    if not quota.runs:
        return "the project's quota allows no running runs"
    if not (excess := amount.beyond(quota.amount)):
        return f"the project's quota allows no {'memory' if quota.amount.millicpus else 'CPUs'}"
    return f"it needs {excess}, which is more than the project's whole quota"


class Contention:
    """A snapshot. It makes no query for runs that need nothing, in projects with no quota."""

    def __init__(self, entries: Collection[QueueEntry], capacity: Capacity) -> None:
        self._capacity = capacity
        guarded = {e.project_id for e in entries if e.locks or Quota.of(e.project).is_set}
        self._uses = quotas.in_use(guarded) if guarded else defaultdict(quotas.Use)
        self._capacities = locks.capacities(guarded) if guarded else defaultdict(dict)
        if any(Quota.of(e.project).charge(NOTHING) for e in entries):
            self._heads = _heads(lanes.PLAIN)
        else:
            wants_any = any(e.demand != ResourceRequest() for e in entries)
            self._heads = _heads(lanes.WITH_RESOURCES) if wants_any else []
        self._lanes_ahead: dict[tuple[int, str], list[_Head]] = {}
        self._fronts: dict[int, list[tuple[str, int, datetime, int]]] = {}

    def reason_of(self, entry: QueueEntry) -> str:
        if full := self._full_lock(entry):
            return full
        earlier = self._earlier(entry)
        others = [head for head in self._heads if head.project_id != entry.project_id]
        rivals = [h.wish for h in earlier + others if h.demand.amount]
        return (
            self._kept_lock(entry, earlier)
            or self._full_quota(entry, earlier)
            or self._capacity.lack_of_slots(*entry.wish)
            or self._capacity.lack_of_resources(*entry.wish, rivals)
            or self._kept_place(entry)
        )

    def _earlier(self, entry: QueueEntry) -> list[_Head]:
        """The project's other lanes that are ahead of it, and that could start some day."""
        key, quota = (entry.project_id, entry.lane), Quota.of(entry.project)
        if key not in self._lanes_ahead:
            self._lanes_ahead[key] = [
                head
                for head in self._heads
                if head.project_id == entry.project_id
                and head[2:] != (entry.target, entry.user, entry.demand, entry.capability)
                and (_charge(head, quota) or set(head.demand.locks) & set(entry.demand.locks))
                and _charge(head, quota).fits(quota.amount)
                and self._capacity.takers(*head.wish)
            ]
        place = (entry.rank, entry.due_at, entry.pk)
        return [head for head in self._lanes_ahead[key] if head.place < place]

    def _places(self, entry: QueueEntry) -> Iterator[tuple[str, int, int]]:
        """Each of its locks, with how many hold it and how many may."""
        held, capacities = self._uses[entry.project_id].locks, self._capacities[entry.project_id]
        for name in entry.demand.locks:
            yield name, held[name], capacities.get(name, locks.CAPACITY)

    def _full_lock(self, entry: QueueEntry) -> str:
        for name, held, capacity in self._places(entry):
            if held >= capacity:
                holders = f"held by {count_of(held, 'run')}, and " if held else ""
                return f"waiting for the lock {name}: {holders}its capacity is {capacity}"
        return ""

    def _kept_lock(self, entry: QueueEntry, earlier: list[_Head]) -> str:
        kept = Counter(name for head in earlier for name in head.demand.locks)
        for name, held, capacity in self._places(entry):
            if held + kept[name] >= capacity:
                first = next(head.place[2] for head in earlier if name in head.demand.locks)
                return f"waiting for the lock {name}: run {first} is ahead in its line"
        return ""

    def _full_quota(self, entry: QueueEntry, earlier: list[_Head]) -> str:
        if not targets.takes_a_slot(entry.target):
            return ""
        quota, use = Quota.of(entry.project), self._uses[entry.project_id]
        if use.runs >= quota.runs:
            return f"waiting for the project's quota of {count_of(quota.runs, 'running run')}"
        left, charge = quota.amount - quota.used(use), quota.charge(entry.demand.amount)
        if lacking := charge.beyond(left):
            is_share = lacking.beyond(entry.demand.amount)
            why = " (the share of a run that does not give `cpus` or `memory`)" if is_share else ""
            return f"waiting for {lacking} to be free in the project's quota{why}"
        for head in earlier:
            if not charge.fits(left := left - _charge(head, quota)):
                return f"waiting behind run {head.place[2]} for the project's quota"
        return ""

    def _kept_place(self, entry: QueueEntry) -> str:
        """An earlier run that waits for another group's slot keeps its place among the running."""
        if entry.project.max_running is None or not targets.takes_a_slot(entry.target):
            return ""
        project, place = entry.project_id, (entry.rank, entry.due_at, entry.pk)
        if project not in self._fronts:
            heads = backlog.heads([project], [Stage.READY])
            self._fronts[project] = [(h.lane, h.rank, h.due_at, h.pk) for h in heads]
        ahead = {front[0] for front in self._fronts[project] if front[1:] < place} - {entry.lane}
        if self._uses[project].runs + len(ahead) < entry.project.max_running:
            return ""
        return "waiting behind earlier runs for the project's quota of running runs"


def _heads(first_lane: str) -> list[_Head]:
    heads = [
        _Head((e.rank, e.due_at, e.pk), e.project_id, e.target, e.user, e.demand, e.capability)
        for e in backlog.heads(stages=[Stage.READY], first_lane=first_lane)
    ]
    return sorted(heads, key=lambda head: head.place)
