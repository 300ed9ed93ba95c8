"""Reading back a parent's children: how each step stands, and how it spent its time."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from django.db.models import Max, QuerySet, Sum

from tickwork.core.db.indexes import along
from tickwork.core.models import UNFINISHED, Attempt, Cause, Run, RunState

_FAILED = (RunState.FAILED, RunState.CRASHED)


class Member(NamedTuple):
    """As little of a child as a graph needs, since there may be thousands."""

    pk: int
    step: str
    state: str
    cause: str
    started_at: datetime | None
    finished_at: datetime | None


@dataclass(frozen=True)
class Span:
    start: datetime
    end: datetime
    attempt: Attempt | None = None  # None while it waited.


class Family:
    """A workflow's retry adds children for the steps that it repeats. The last of each counts."""

    def __init__(self, parent: Run, children: QuerySet[Run] | None = None) -> None:
        """With `children`, it is only those."""
        self._parent = parent
        children = parent.children.order_by("pk") if children is None else children
        rows = children.values_list(*Member._fields)
        self._children = [Member(*row) for row in rows]
        self.members = {child.step: child for child in self._children}

    def counts(self) -> dict[str, int]:
        counts = Counter(member.state for member in self.members.values())
        return {state: counts[state] for state in RunState.values if state in counts}

    def ended(self) -> int:
        return sum(member.state not in UNFINISHED for member in self.members.values())

    def includes(self, run_id: int) -> bool:
        return any(child.pk == run_id for child in self._children)

    def most_telling(self) -> Member | None:
        """The first that failed, else one that runs, else the last to have started."""
        members = self.members.values()
        running = (member for member in members if member.state == RunState.RUNNING)
        if found := _first_to_fail(members) or next(running, None):
            return found
        started = [(member.started_at, member) for member in members if member.started_at]
        return max(started)[1] if started else next(iter(members), None)

    def usage(self) -> dict[str, float | None]:
        """The CPU time of all its children's attempts, and the largest of their memory peaks."""
        attempts = Attempt.objects.filter(run__parent=self._parent)
        return attempts.aggregate(cpu_seconds=Sum("cpu_seconds"), peak_memory=Max("peak_memory"))

    def spans(
        self, steps: Sequence[str], openings: Sequence[datetime], now: datetime
    ) -> dict[str, list[Span]]:
        """The waits and attempts of these steps. `openings` are the starts of the parent's."""
        spans: dict[str, list[Span]] = {step: [] for step in steps}
        children = [child for child in self._children if child.step in spans]
        attempts = defaultdict(list)
        for attempt in Attempt.objects.filter(run__in=[child.pk for child in children]):
            attempts[attempt.run_id].append(attempt)
        for child in children:
            spans[child.step] += _spans_of(child, attempts[child.pk], openings, now)
        return spans


def culprits(run_ids: Collection[int]) -> dict[int, int]:
    """For each run, the one whose log explains its failure.

    That is the child that failed first in its last attempt, at any depth, or else itself.
    """
    found = {pk: pk for pk in run_ids}
    parents = set(run_ids)
    while parents and (blamed := _blamed_children(parents)):
        found = {pk: blamed.get(culprit, culprit) for pk, culprit in found.items()}
        parents = set(blamed.values())
    return found


def _blamed_children(parent_ids: Collection[int]) -> dict[int, int]:
    # An attempt that could not start has no children, so any that there are belong to another.
    started = Run.objects.filter(pk__in=parent_ids).exclude(cause=Cause.START_ERROR)
    children = Run.objects.filter(parent__in=list(started.values_list("pk", flat=True)))
    children = along("runs_of_parent", children)
    steps = set(children.filter(state__in=_FAILED).values_list("step", flat=True))
    last: dict[int, dict[str, Member]] = defaultdict(dict)
    rows = children.filter(step__in=steps).values_list("parent", *Member._fields)
    for parent, *row in sorted(rows):
        member = Member(*row)
        last[parent][member.step] = member
    blamed = {parent: _first_to_fail(members.values()) for parent, members in last.items()}
    return {parent: member.pk for parent, member in blamed.items() if member}


def _first_to_fail(members: Iterable[Member]) -> Member | None:
    failed = [member for member in members if member.state in _FAILED]
    return min(failed, key=lambda member: (member.finished_at, member.pk), default=None)


def _spans_of(
    child: Member, attempts: list[Attempt], openings: Sequence[datetime], now: datetime
) -> Iterator[Span]:
    end = child.finished_at or now
    first_seen = child.started_at or end
    since = max((opening for opening in openings if opening <= first_seen), default=first_seen)
    for attempt in sorted(attempts, key=lambda attempt: attempt.number):
        if since < attempt.started_at:
            yield Span(since, attempt.started_at)
        since = attempt.finished_at or now
        yield Span(attempt.started_at, since, attempt)
    if since < end:
        yield Span(since, end)
