"""Adding a batch of counts to the roll-ups, with one write for each roll-up that it touches."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from tickwork.core.db.database import batches
from tickwork.core.models import Rollup, RunState, Scope
from tickwork.core.reports.statistics import tally, totals
from tickwork.core.reports.statistics.endings import Subject, milliseconds
from tickwork.core.reports.statistics.periods import MINUTE, SPANS, oldest_kept, round_down, shares
from tickwork.core.sql import bulk

# An attempt that ran for days touches thousands, and a transaction must stay short.
MOST_ROLLUPS = 5000
_SUMMED_FIELDS = ("counts", "executions", "succeeded", "failed", "crashed", "duration_ms")


class Ledger:
    def __init__(self, now: datetime) -> None:
        self._oldest = {span: oldest_kept(span, now) for span in SPANS}
        # Nearly all of a batch falls into one minute, so it is summed by minute first.
        self._minutes: dict[tuple[Subject, int], Counter[str]] = defaultdict(Counter)
        self._long_intervals: dict[tuple[Subject, int, int], Counter[str]] = defaultdict(Counter)

    @property
    def is_full(self) -> bool:
        return len(self._minutes) * len(SPANS) + len(self._long_intervals) >= MOST_ROLLUPS

    def add(self, subjects: Iterable[Subject], at: datetime, counts: Mapping[str, int]) -> None:
        minute = round_down(at.timestamp(), MINUTE)
        for subject in subjects:
            sums = self._minutes[subject, minute]
            for key, count in counts.items():
                sums[key] += count

    def spread(
        self, subjects: Sequence[Subject], since: datetime, until: datetime, key: str, each_ms: int
    ) -> None:
        """Add so much for each millisecond, to the roll-ups in which it passed."""
        if not each_ms:
            return
        start, end = milliseconds(since), milliseconds(until)
        if end - start <= MINUTE * 1000:
            for minute, length in shares(start, end, MINUTE):
                for subject in subjects:
                    self._minutes[subject, minute][key] += length * each_ms
            return
        for span, oldest in self._oldest.items():
            for at, length in shares(max(start, oldest * 1000), end, span):
                for subject in subjects:
                    self._long_intervals[subject, span, at][key] += length * each_ms

    def save(self) -> None:
        """The caller holds the roll-up lock, so nobody else writes between this read and write."""
        changed: list[Rollup] = []
        new: list[Rollup] = []
        for (project_id, scope, span), additions in self._additions().items():
            kind = {"project_id": project_id, "scope": scope, "span": span}
            stored = _stored(kind, additions)
            for (name, start), counts in additions.items():
                row = stored.get((name, start)) or Rollup(**kind, name=name, start=start)
                _add_to(row, counts)
                (changed if row.pk else new).append(row)
        bulk.update(changed, _SUMMED_FIELDS)
        bulk.insert(new)
        totals.add(
            (subject.project_id, counts)
            for (subject, _), counts in self._minutes.items()
            if subject.scope == Scope.PROJECT
        )

    def _additions(self) -> dict[tuple[int, str, int], dict[tuple[str, int], Counter[str]]]:
        """By project, scope and span, and then by name and start."""
        found: dict[tuple[int, str, int], dict[tuple[str, int], Counter[str]]]
        found = defaultdict(lambda: defaultdict(Counter))
        for ((project_id, scope, name), minute), counts in self._minutes.items():
            for span, oldest in self._oldest.items():
                if minute >= oldest:
                    found[project_id, scope, span][name, round_down(minute, span)].update(counts)
        for ((project_id, scope, name), span, start), counts in self._long_intervals.items():
            found[project_id, scope, span][name, start].update(counts)
        return found


def _stored(
    kind: Mapping[str, object], keys: Iterable[tuple[str, int]]
) -> dict[tuple[str, int], Rollup]:
    found = {}
    for batch in batches(sorted(keys)):
        names, starts = map(set, zip(*batch, strict=True))
        for row in Rollup.objects.filter(**kind, name__in=names, start__in=starts):
            found[row.name, row.start] = row
    return found


def _add_to(row: Rollup, counts: Counter[str]) -> None:
    counts.update(row.counts)
    row.counts = dict(counts)
    row.executions = sum(counts[tally.EXECUTIONS + state] for state in tally.EXECUTION_STATES)
    row.succeeded = counts[tally.EXECUTIONS + RunState.SUCCEEDED]
    row.failed = counts[tally.EXECUTIONS + RunState.FAILED]
    row.crashed = counts[tally.EXECUTIONS + RunState.CRASHED]
    row.duration_ms = counts[tally.DURATION_MS]
