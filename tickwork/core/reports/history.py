"""Reading runs back, for the API and the pages. Nothing here changes anything."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from tickwork.core.models import Approval, Attempt, Edge, Run, StartEvent
from tickwork.core.reports import reasons, start_events
from tickwork.core.reports.local_times import with_local_times


@dataclass(frozen=True)
class RunReport:
    run: Run
    reason: str
    attempts: list[Attempt]  # Oldest first, each with its node and script version loaded.
    after: list[int]  # The runs that it comes after.
    event: StartEvent | None
    approval: Approval | None = None  # Of an `approval` step, once its turn has come.

    @property
    def last_attempt(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def log_complete(self) -> bool:
        """Whether the run has finished, and the output of all its attempts has arrived."""
        return self.run.is_finished and all(map(has_whole_log, self.attempts))

    @property
    def log_expired(self) -> bool:
        return any(attempt.log_expired for attempt in self.attempts)


def has_whole_log(attempt: Attempt) -> bool:
    """For an attempt of a `RunReport`."""
    return bool(vars(attempt)["log_complete"])


def report(runs: Sequence[Run], now: datetime) -> list[RunReport]:
    """Each run with its reason, attempts and upstream runs, in a fixed number of queries."""
    attempts = defaultdict(list)
    rows = Attempt.objects.filter(run__in=runs).with_log_complete()
    for attempt in rows.select_related("node", "script_version").order_by("number"):
        attempts[attempt.run_id].append(attempt)
    after = defaultdict(list)
    edges = Edge.objects.filter(run__in=runs).order_by("run", "upstream")
    for run_id, upstream_id in edges.values_list("run", "upstream"):
        after[run_id].append(upstream_id)
    reason = {pk: with_local_times(why) for pk, why in reasons.explain(runs, now).items()}
    events = start_events.of_runs(runs)
    asked = Approval.objects.in_bulk([run.pk for run in runs if run.is_approval])
    return [
        RunReport(
            run,
            reason[run.pk],
            attempts[run.pk],
            after[run.pk],
            events.get(run.pk),
            asked.get(run.pk),
        )
        for run in runs
    ]
