"""Adding a batch of counts to the roll-ups, with one write for each roll-up that it touches."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from tickwork.core.db.database import batches
from tickwork.core.db.row_mapping import shape_of
from tickwork.core.models import Rollup, RunState, Scope
from tickwork.core.reports.statistics import tally, totals
from tickwork.core.reports.statistics.endings import Subject, milliseconds
from tickwork.core.reports.statistics.periods import MINUTE, SPANS, oldest_kept, round_down, shares
from tickwork.core.sql import bulk
from tickwork.core.sql.batch import Batch, Query
from tickwork.core.sql.statements import id_set, placeholders

# An attempt that ran for days touches thousands, and a transaction must stay short.
MOST_ROLLUPS = 5000
_SUMMED_FIELDS = ("counts", "executions", "succeeded", "failed", "crashed", "duration_ms")
KINDS_A_STATEMENT = 12

Kind = tuple[int, str, int]  # A project's id, a scope and a span.
Key = tuple[str, int]  # Within a kind: a name and a start.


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
        additions = self._additions()
        stored = _stored(additions)
        for (project_id, scope, span), by_key in additions.items():
            kind = {"project_id": project_id, "scope": scope, "span": span}
            for (name, start), counts in by_key.items():
                row = stored.get((project_id, scope, span, name, start))
                _add_to(row := row or Rollup(**kind, name=name, start=start), counts)
                (changed if row.pk else new).append(row)
        bulk.update(changed, _SUMMED_FIELDS)
        bulk.insert(new)
        totals.add(
            (subject.project_id, counts)
            for (subject, _), counts in self._minutes.items()
            if subject.scope == Scope.PROJECT
        )

    def _additions(self) -> dict[Kind, dict[Key, Counter[str]]]:
        found: dict[Kind, dict[Key, Counter[str]]]
        found = defaultdict(lambda: defaultdict(Counter))
        for ((project_id, scope, name), minute), counts in self._minutes.items():
            for span, oldest in self._oldest.items():
                if minute >= oldest:
                    found[project_id, scope, span][name, round_down(minute, span)].update(counts)
        for ((project_id, scope, name), span, start), counts in self._long_intervals.items():
            found[project_id, scope, span][name, start].update(counts)
        return found


def _stored(keys_by_kind: Mapping[Kind, Iterable[Key]]) -> dict[tuple[object, ...], Rollup]:
    """By kind and key. Ten projects have over a hundred kinds, so these share their statements."""
    queries = [
        _query(kind, some) for kind, keys in keys_by_kind.items() for some in batches(sorted(keys))
    ]
    rows: list[Rollup] = []
    for some_queries in batches(queries, KINDS_A_STATEMENT):
        batch = Batch()
        found = batch.add(*some_queries)
        batch.send()
        rows += found
    return {(row.project_id, row.scope, row.span, row.name, row.start): row for row in rows}


def _query(kind: Kind, keys: Sequence[Key]) -> Query[Rollup]:
    (project_id, scope, span), shape = kind, shape_of(Rollup)
    names, starts = {name for name, _ in keys}, {start for _, start in keys}
    source = (
        f"tickwork_rollup r WHERE project_id = {project_id:d} AND scope = %s AND span = {span:d} "
        f"AND name IN {placeholders(names)} AND start IN {id_set(starts)}"
    )
    return Query(shape.columns_of("r"), source, shape.read, [str(scope), *names])


def _add_to(row: Rollup, counts: Counter[str]) -> None:
    counts.update(row.counts)
    row.counts = dict(counts)
    row.executions = sum(counts[tally.EXECUTIONS + state] for state in tally.EXECUTION_STATES)
    row.succeeded = counts[tally.EXECUTIONS + RunState.SUCCEEDED]
    row.failed = counts[tally.EXECUTIONS + RunState.FAILED]
    row.crashed = counts[tally.EXECUTIONS + RunState.CRASHED]
    row.duration_ms = counts[tally.DURATION_MS]
