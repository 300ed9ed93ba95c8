"""Reading back a parent's children: how each step stands, and how it spent its time."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from django.db.models import Max, Sum

from tickwork.core.models import UNFINISHED, Attempt, Run, RunState


class Member(NamedTuple):
    """As little of a child as a graph needs, since there may be thousands."""

    pk: int
    step: str
    state: str
    started_at: datetime | None
    finished_at: datetime | None


@dataclass(frozen=True)
class Span:
    start: datetime
    end: datetime
    attempt: Attempt | None = None  # None while it waited.


class Family:
    """A workflow's retry adds children for the steps that it repeats. The last of each counts."""

    def __init__(self, parent: Run) -> None:
        self._parent = parent
        rows = parent.children.order_by("pk").values_list(*Member._fields)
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
        for states in ((RunState.FAILED, RunState.CRASHED), (RunState.RUNNING,)):
            if found := next((member for member in members if member.state in states), None):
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
