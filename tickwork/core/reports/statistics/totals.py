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
    stored = list(Total.objects.filter(pk__in=sums))
    for total in stored:
        sums[total.pk].update(total.counts)
        total.counts = dict(sums.pop(total.pk))
    Total.objects.bulk_update(stored, ["counts"], batch_size=100)
    Total.objects.bulk_create(Total(project_id=pk, counts=dict(new)) for pk, new in sums.items())
