"""What is kept although it has expired. A run stays or goes with all of its family."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from django.db.models import Case, Max, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.lookups import IsNull

from tickwork.core.db.database import IDS_AT_ONCE, batches, id_list
from tickwork.core.db.indexes import newest_first
from tickwork.core.maintenance.retention.terms import DAY, cutoff
from tickwork.core.models import UNFINISHED, Attempt, Counted, Edge, EventInput, Run, RunState, Task
from tickwork.core.models.runs import BAD_STATES
from tickwork.core.reports.failures import last_run_in
from tickwork.core.sql import backlog, locking

MOST_MEMBERS = 1000
LONG_QUEUE = 200
OUTPUT_AWAITED_FOR = DAY


class Families:
    """Finished runs that have no parent, each with all its descendants."""

    def __init__(self, run_ids: list[int]) -> None:
        """Take up the heads among the first `self.taken` of these runs: all, unless too large."""
        self._head_of: dict[int, int] = {}
        self._task_of: dict[int, int | None] = {}
        self._kept: set[int] = set()
        self.taken = 0
        rows = among(Run.objects.all(), "pk", run_ids, "pk", "parent", "task")
        heads = {pk: task for pk, parent, task in rows if parent is None}
        parents = {pk for (pk,) in among(Run.objects.distinct(), "parent", heads, "parent")}
        for pk in run_ids:
            if len(self._head_of) >= MOST_MEMBERS:
                break
            self.taken += 1
            if pk in heads:
                self._head_of[pk], self._task_of[pk] = pk, heads[pk]
            if pk in parents:
                self._add_descendants(pk)

    def _add_descendants(self, head: int) -> None:
        elders = [head]
        while rows := list(among(Run.objects.all(), "parent", elders, "pk", "task")):
            elders = [pk for pk, _ in rows]
            self._task_of.update(rows)
            self._head_of.update(dict.fromkeys(elders, head))

    @property
    def going(self) -> list[int]:
        """The members of the families that nothing keeps, parents first."""
        return sorted(pk for pk, head in self._head_of.items() if head not in self._kept)

    @property
    def kept_heads(self) -> set[int]:
        return self._kept

    def _keep(self, members: Collection[int]) -> None:
        self._kept.update(self._head_of[pk] for pk in members if pk in self._head_of)

    def keep_latest(self, count: int) -> None:
        """Each task's latest runs, and its last that succeeded, failed, crashed and was missed."""
        runs, own = Run.objects.values("pk"), OuterRef("pk")
        nth_latest = newest_first(runs.exclude(finished_at=None), task=own)[count - 1 : count]
        # That would walk back through all of a long queue.
        far_back = newest_first(runs, task=own, state=RunState.QUEUED)[LONG_QUEUE : LONG_QUEUE + 1]
        nth_unless_long = Case(
            When(IsNull(Subquery(far_back), True), Subquery(nth_latest)),
            default=-1,
            output_field=Run._meta.pk,
        )
        columns = nth_unless_long, *map(last_run_in, (RunState.SUCCEEDED, *BAD_STATES))
        task_ids = {task for task in self._task_of.values() if task}
        first_kept = {}
        for task, nth, *lasts in among(Task.objects.existing(), "pk", task_ids, "pk", *columns):
            first_kept[task] = (
                min(backlog.last_finished(Run.objects.filter(task=task), count), default=0)
                if nth == -1
                else nth or 0
            )
            self._keep(lasts)
        of_tasks = [(pk, task) for pk, task in self._task_of.items() if task in first_kept]
        self._keep([pk for pk, task in of_tasks if pk >= first_kept[task]])

    def keep_awaiting_output(self, now: datetime) -> None:
        """Output that is on its way might be stored just after its log was deleted."""
        recent = Q(finished_at__gte=cutoff(OUTPUT_AWAITED_FOR, now))
        rows = Attempt.objects.with_log_complete()
        awaited = Q(recent, log_complete=False)
        self._keep_where(rows, "run", awaited)

    def keep_newest_ids(self) -> None:
        """After a copy or a rebuild of a table, its ids go on from the highest that it holds."""
        newest_attempt = Attempt.objects.order_by("-pk").values_list("run", flat=True)[:1]
        self._keep([Run.objects.aggregate(newest=Max("pk"))["newest"], *newest_attempt])

    def lock(self) -> None:
        """Whoever comes to depend on a run locks its row, as does a late result."""
        for batch in batches(self.going):
            locking.lock_rows(batch)

    def keep_uncounted(self) -> None:
        self._keep_where(Run.objects.all(), "pk", Q(counted=Counted.NO))
        has_news = Q(counted=Counted.BUT_FOR_LATE_RESULT) & ~Q(late_result="")
        self._keep_where(Attempt.objects.all(), "run", Q(counted=Counted.NO) | has_news)

    def keep_needed(self) -> None:
        """What an unfinished run comes after or was started by, and what another carries on."""
        self._keep_where(Edge.objects.all(), "upstream", Q(run__state__in=UNFINISHED))
        self._keep_where(EventInput.objects.all(), "source", Q(run__state__in=UNFINISHED))
        heirs = list(among(Run.objects.all(), "carries_on", self.going, "pk", "carries_on"))
        # An heir is younger, so its own fate is known by the time that it is asked for.
        for heir, source in sorted(heirs, key=lambda pair: -self._head_of[pair[1]]):
            if heir not in self._head_of or self._head_of[heir] in self._kept:
                self._keep([source])

    def _keep_where(self, rows: QuerySet[Any], field: str, reason: Q) -> None:
        # As a condition, the reason could lead the query through an index of all history.
        matches = among(rows, field, self.going, field, Case(When(reason, 1), default=0))
        self._keep([pk for pk, applies in matches if applies])


def among(rows: QuerySet[Any], field: str, ids: Collection[int], *columns: Any) -> Iterator[Any]:
    """These columns of the rows whose field is one of any number of ids."""
    for batch in batches(sorted(ids), IDS_AT_ONCE):
        yield from rows.filter(**{f"{field}__in": id_list(batch)}).values_list(*columns)
