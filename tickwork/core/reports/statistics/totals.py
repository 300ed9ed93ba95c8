"""The sums behind the counters, which grow in the transaction that rolls up statistics."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from tickwork.core.models import Total
from tickwork.core.reports.statistics import tally

_KEPT = (tally.RUNS, tally.EXECUTIONS, tally.LATENESS)


def add(additions: Iterable[tuple[int, Mapping[str, int]]]) -> None:
    """Add counts to their projects. The caller holds the roll-up lock, so nobody else writes."""
    sums: dict[int, Counter[str]] = defaultdict(Counter)
    for project_id, counts in additions:
        sums[project_id].update({key: n for key, n in counts.items() if key.startswith(_KEPT)})
    for stored in Total.objects.filter(pk__in=sums):
        sums[stored.pk].update(stored.counts)
    for project_id, counts in sums.items():
        Total(project_id=project_id, counts=dict(counts)).save()
